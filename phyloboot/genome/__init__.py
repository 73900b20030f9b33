"""Many small fits across a genome or a large alignment."""
