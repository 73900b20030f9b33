"""What support values are worth: limit laws, bounds, and the bootstrap of any set of models.

All of it works on plain arrays. `phyloboot.theory.bounds` holds the stability bounds.
"""

import lazy_loader

# On first use, since `infer` needs one of these names and cannot wait for SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
