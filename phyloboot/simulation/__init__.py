"""New data: evolved on a tree, or resampled from an alignment."""
