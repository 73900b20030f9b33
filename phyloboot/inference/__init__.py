"""Fitting trees, choosing models, and the bootstrap."""
