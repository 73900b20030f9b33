"""Cython kernels. `phyloboot._core` is the only door to them."""
