"""Maximum-likelihood trees from DNA alignments, with exact bootstrap support."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from phyloboot._version import __version__ as __version__

if TYPE_CHECKING:
    from phyloboot.alignment import Alignment as Alignment
    from phyloboot.api.comparing import compare as compare
    from phyloboot.api.comparing import stability as stability
    from phyloboot.api.generate import resample as resample
    from phyloboot.api.generate import simulate as simulate
    from phyloboot.api.genomes import quartets as quartets
    from phyloboot.api.genomes import scan as scan
    from phyloboot.api.infer import fit as fit
    from phyloboot.api.infer import infer as infer
    from phyloboot.api.infer import log_likelihood as log_likelihood
    from phyloboot.api.reproducing import reproduce as reproduce
    from phyloboot.api.stored import load_result as load_result
    from phyloboot.api.studies import posterior as posterior
    from phyloboot.api.studies import study as study
    from phyloboot.errors import InputError as InputError
    from phyloboot.inference.fit import Fit as Fit
    from phyloboot.inference.result import Result as Result
    from phyloboot.io.alignments import read_alignment as read_alignment
    from phyloboot.io.alignments import read_alignments as read_alignments
    from phyloboot.io.trees import read_tree as read_tree
    from phyloboot.io.trees import read_trees as read_trees
    from phyloboot.io.writers import write_alignment as write_alignment
    from phyloboot.model import Model as Model
    from phyloboot.tree import Tree as Tree

# Names are imported on first use, so that each command loads only what it needs.
_HOMES = {
    "Alignment": "alignment",
    "Fit": "inference.fit",
    "InputError": "errors",
    "Model": "model",
    "Result": "inference.result",
    "Tree": "tree",
    "fit": "api.infer",
    "infer": "api.infer",
    "log_likelihood": "api.infer",
    "read_alignment": "io.alignments",
    "load_result": "api.stored",
    "read_alignments": "io.alignments",
    "write_alignment": "io.writers",
    "simulate": "api.generate",
    "resample": "api.generate",
    "study": "api.studies",
    "posterior": "api.studies",
    "compare": "api.comparing",
    "stability": "api.comparing",
    "reproduce": "api.reproducing",
    "scan": "api.genomes",
    "quartets": "api.genomes",
    "read_tree": "io.trees",
    "read_trees": "io.trees",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "theory":
        return import_module("phyloboot.theory")
    if name not in _HOMES:
        raise AttributeError(f"module 'phyloboot' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"phyloboot.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
