"""What support values are worth: limit laws, bounds, and the bootstrap of any set of models.

All of it works on plain arrays. `phyloboot.theory.bounds` holds the stability bounds.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "PROBLEMS": "problems",
    "SupportLaw": "laws",
    "analytic_support": "normal",
    "model_support": "selection",
    "star_tail": "star",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """On first use, since `infer` needs one of these and cannot wait for SciPy."""
    if name == "bounds":
        return import_module(f"{__name__}.bounds")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
