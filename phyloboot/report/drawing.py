"""A tree drawn in text, to scale, with its labels."""

from __future__ import annotations

from phyloboot.tree import Tree

# Indexed by the directions that a line leaves in: up 1, down 2, left 4, right 8.
JOINTS = " │││─┘┐┤─└┌├─┴┬┼"


def draw_tree(tree: Tree, width: int = 48) -> list[str]:
    """One line for each tip, with a line between. A branch is stretched to hold its label."""
    n_nodes = len(tree.parents)
    depths, columns, rows = [0.0] * n_nodes, [0] * n_nodes, [0] * n_nodes
    for node in range(1, n_nodes):
        depths[node] = depths[tree.parents[node]] + (tree.lengths[node] or 0)
    scale = width / max(depths) if max(depths) else 0
    for node in range(1, n_nodes):
        least = len(tree.labels[node] or "") + 2 if tree.children[node] else 2
        parent = tree.parents[node]
        extent = round(depths[node] * scale) - round(depths[parent] * scale)
        columns[node] = columns[parent] + max(extent, least)
    for place, tip in enumerate(tree.tips):
        rows[tip] = 2 * place
    for node in reversed(range(n_nodes)):
        if below := tree.children[node]:
            rows[node] = (rows[below[0]] + rows[below[-1]]) // 2

    lines = [[" "] * (max(columns) + 1) for _ in range(2 * len(tree.tips) - 1)]
    for node, below in enumerate(tree.children):
        row, column = rows[node], columns[node]
        if node:
            start = columns[tree.parents[node]] + 1
            label = (tree.labels[node] or "") if below else ""
            lines[row][start:column] = label.center(column - start, "─")
        if not below:
            lines[row][column:] = f"─ {tree.labels[node]}"
            continue
        child_rows = {rows[child] for child in below}
        top, bottom = min(child_rows), max(child_rows)
        for between in range(top, bottom + 1):
            leaves = (between > top) + 2 * (between < bottom) + 8 * (between in child_rows)
            lines[between][column] = JOINTS[leaves + 4 * (between == row and node > 0)]
    return ["".join(line).rstrip() for line in lines]
