"""Maximum-likelihood trees from DNA alignments, with exact bootstrap support."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so each command loads only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
