"""The public verbs. They accept any form of input and put the pieces together.

An alignment is an `Alignment`, a path, a {name: sequence} dict, or a Biopython or DendroPy object.
A tree is a `Tree`, a Newick string, a path, or a DendroPy or Bio.Phylo tree.
"""
