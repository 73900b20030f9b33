"""Trees from Newick or NEXUS text, from files, and from other libraries' objects."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from phyloboot.errors import InputError
from phyloboot.io.text import library_errors, naming, read_text
from phyloboot.limits import MAX_TAXA, check_limit
from phyloboot.parallel import fork_safe_lock
from phyloboot.tree import Tree

NEWICK_START = re.compile(r"\s*(\[[^\]]*\]\s*)*\(")
CURE = "Check that its brackets close, and put 'quotes' round names with blanks or signs."
_recursion_lock = fork_safe_lock()


def read_trees(source: Any) -> list[Tree]:
    """Accept a Tree, Newick, a path, DendroPy's or Bio.Phylo's tree, or a list of these."""
    if isinstance(source, Tree):
        return [source]
    if isinstance(source, str) and NEWICK_START.match(source) and not os.path.exists(source):  # noqa: PTH110
        return _parse(source)
    if isinstance(source, str | os.PathLike):
        with naming(source):
            return _parse(read_text(source).decode())
    if hasattr(source, "seed_node"):
        return [Tree.walk(source.seed_node, _describe_dendropy)]
    if hasattr(source, "root"):
        return [Tree.walk(source.root, _describe_biopython)]
    if isinstance(getattr(source, "tree", None), Tree):  # a result
        return [source.tree]
    if isinstance(source, Iterable) and not isinstance(source, bytes):
        return [tree for item in source for tree in read_trees(item)]
    raise InputError(f"A tree is a Newick string, a path or a tree object, not {source!r}.")


def read_tree(source: Any) -> Tree:
    trees = read_trees(source)
    if len(trees) != 1:
        raise InputError(f"One tree is needed here, and {len(trees)} were given.")
    return trees[0]


def matched_to(tree: Tree, taxa: Sequence[str]) -> Tree:
    """In Newick an underscore may stand for a blank: give such tips the alignment's spelling."""
    unknown = set(tree.taxa).difference(taxa)
    if not unknown:
        return tree
    spellings = {name.replace(" ", "_"): name for name in set(taxa).difference(tree.taxa)}
    renamed = {name: spellings.get(name.replace(" ", "_"), name) for name in unknown}
    return replace(tree, labels=tuple(label and renamed.get(label, label) for label in tree.labels))


def _parse(text: str) -> list[Tree]:
    import dendropy

    options: dict[str, Any] = {"schema": "nexus"}
    if match := re.search(r"^\s*#nexus", text[:10_000], re.I | re.M):
        text = re.sub(r"(?i)(;\s*)u(tree\s)", r"\1\2", text[match.start() :])
        # Unless the file lists its taxa, a number is a name.
        options["suppress_leaf_node_taxa"] = not re.search(r"(?i)\b(translate|taxlabels)\b", text)
    else:
        # PAML and PHYLIP put the number of trees first, and PAML allows notes after //.
        text = re.sub(r"\A[\s\d]*\n|^//.*", "", text, flags=re.M | re.S)
        options = {"schema": "newick", "suppress_leaf_node_taxa": True}
        if not NEWICK_START.match(text):
            raise InputError(
                f"Not a tree in Newick or NEXUS: it starts with {text.strip()[:30]!r}, and a "
                "Newick tree starts with '('."
            )
        text = re.sub(r"(\)[^\s(),;\[\]']*)([ \t]*\n\s*\()", r"\1;\2", text)  # a tree on each line
        text += ";" * (not text.rstrip().endswith(";"))
    most_tips = max(part.count(",") for part in re.sub(r"\[[^\[\]]*\]", "", text).split(";")) + 1
    check_limit(most_tips, MAX_TAXA, "tips")
    with (
        _recursion_lock,
        library_errors("a tree", CURE),
    ):
        # DendroPy's parser recurses, as deep as the tree.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + 2 * most_tips)
        try:
            trees = dendropy.TreeList.get(
                data=text,
                taxon_namespace=dendropy.TaxonNamespace(is_case_sensitive=True),
                case_sensitive_taxon_labels=True,
                preserve_underscores=True,
                extract_comment_metadata=False,
                **options,
            )
        finally:
            sys.setrecursionlimit(limit)
    if not trees:
        raise InputError("It holds no tree.")
    return read_trees(list(trees))


def _describe_dendropy(node: Any) -> tuple[str | None, float | None, list[Any]]:
    label = node.label if node.taxon is None else node.taxon.label
    return label, node.edge.length, node.child_nodes()


def _describe_biopython(clade: Any) -> tuple[str | None, float | None, list[Any]]:
    label = clade.name if clade.confidence is None else clade.name or f"{clade.confidence:g}"
    return label, clade.branch_length, clade.clades
