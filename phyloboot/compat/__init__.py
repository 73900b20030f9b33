"""Stand-ins for baseml, evolver and seqboot: their files in, library calls, their files out."""
