"""Trees with names, lengths and labels. Nothing here recurses, so depth is no limit."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

Node = TypeVar("Node")


@dataclass(frozen=True, repr=False)
class Tree:
    """An immutable tree, with nodes in pre-order: the root is node 0, and its parent is -1.

    `labels` holds the tips' names and, for inner nodes, the label of the branch above (its
    support) or None. `lengths` are in substitutions per site, or None. `str(tree)` is Newick.
    """

    parents: tuple[int, ...]
    labels: tuple[str | None, ...]
    lengths: tuple[float | None, ...]

    @classmethod
    def walk(
        cls,
        root: Node,
        describe: Callable[[Node], tuple[str | None, float | None, Iterable[Node]]],
    ) -> Tree:
        """Copy any linked tree. `describe` gives a node's label, length and children."""
        parents: list[int] = []
        labels, lengths, waiting = [], [], [(root, -1)]
        while waiting:
            node, parent = waiting.pop()
            label, length, children = describe(node)
            waiting += [(child, len(parents)) for child in children][::-1]
            parents.append(parent)
            labels.append(label)
            lengths.append(length)
        return cls(tuple(parents), tuple(labels), tuple(lengths))

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.parents]
        for node in range(1, len(self.parents)):
            children[self.parents[node]].append(node)
        return children

    @cached_property
    def tips(self) -> list[int]:
        return [node for node, below in enumerate(self.children) if not below]

    @cached_property
    def taxa(self) -> tuple[str, ...]:
        """The tips' names, from left to right."""
        return tuple(self.labels[tip] or "" for tip in self.tips)

    @cached_property
    def newick(self) -> str:
        parts, open_nodes = [], [-1]
        for node, parent in enumerate((*self.parents, -1)):
            while open_nodes[-1] != parent:
                parts.append(")" + self._annotation(open_nodes.pop()))
            if node == len(self.parents):
                break
            if parent != node - 1:
                parts.append(",")
            if self.children[node]:
                parts.append("(")
                open_nodes.append(node)
            else:
                parts.append(self._annotation(node))
        return "".join(parts) + ";"

    def _annotation(self, node: int) -> str:
        label, length = self.labels[node], self.lengths[node]
        return quote(label or "") + ("" if length is None else f":{length:.10g}")

    def to_dendropy(self) -> Any:
        """As a `dendropy.Tree`."""
        import dendropy

        namespace = dendropy.TaxonNamespace(is_case_sensitive=True)
        nodes = [dendropy.Node(edge_length=length) for length in self.lengths]
        for node, label, below in zip(nodes, self.labels, self.children, strict=True):
            node.set_child_nodes([nodes[child] for child in below])
            if below:
                node.label = label
            else:
                node.taxon = namespace.new_taxon(label)
        rooted = len(self.children[0]) == 2
        return dendropy.Tree(seed_node=nodes[0], taxon_namespace=namespace, is_rooted=rooted)

    def to_biopython(self) -> Any:
        """As a `Bio.Phylo` tree. Numeric inner labels become confidences."""
        from Bio.Phylo import Newick

        clades = [Newick.Clade(length) for length in self.lengths]
        for clade, label, below in zip(clades, self.labels, self.children, strict=True):
            clade.clades = [clades[child] for child in below]
            if below and label and re.fullmatch(r"\d+\.?\d*", label):
                clade.confidence = float(label)
            else:
                clade.name = label
        return Newick.Tree(clades[0], rooted=len(self.children[0]) == 2)

    def __str__(self) -> str:
        return self.newick

    def __repr__(self) -> str:
        return f"Tree({self.newick!r})"


def quote(name: str) -> str:
    """A name as Newick and NEXUS need it."""
    if re.search(r"""[\s()\[\]{}':;,"=\\#&]""", name):
        return "'" + name.replace("'", "''") + "'"
    return name
