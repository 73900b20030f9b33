"""Timings of phyloboot beside its peers, in the same run."""
