"""Trees from Newick text, from files and from other libraries' objects."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from phyloboot.errors import InputError
from phyloboot.tree import Tree


def read_trees(source: Any) -> list[Tree]:
    """Accept a Tree, Newick, a path, DendroPy's or Bio.Phylo's tree, or a list of these."""
    if isinstance(source, Tree):
        return [source]
    if isinstance(source, str | os.PathLike):
        import dendropy

        text = source if str(source).lstrip().startswith("(") else Path(source).read_text()
        return read_trees(
            dendropy.TreeList.get(data=text, schema="newick", preserve_underscores=True)
        )
    if hasattr(source, "seed_node"):
        return [Tree.walk(source.seed_node, _describe_dendropy)]
    if hasattr(source, "root"):
        return [Tree.walk(source.root, lambda c: (c.name, c.branch_length, c.clades))]
    return [tree for item in source for tree in read_trees(item)]


def read_tree(source: Any) -> Tree:
    trees = read_trees(source)
    if len(trees) != 1:
        raise InputError(f"One tree is needed here, and {len(trees)} were given.")
    return trees[0]


def _describe_dendropy(node: Any) -> tuple[str | None, float | None, list[Any]]:
    return node.taxon.label if node.taxon else node.label, node.edge.length, node.child_nodes()
