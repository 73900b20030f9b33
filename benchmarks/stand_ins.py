"""The stand-ins beside the real programs, on the same files: whole processes."""

from pathlib import Path

import phyloboot
from benchmarks.data import STAR, TREES, random_tree
from benchmarks.peers import evolve, time_baseml, time_seqboot
from benchmarks.timing import PHYLOBOOT, command, row, seconds

FIVE = "((a:0.1,b:0.1):0.03,c:0.1,(d:0.2,e:0.3):0.05);"


def ours(*words: object, answers: str = "") -> float:
    return seconds(command, PHYLOBOOT, *words, answers=answers, repeats=2)


def run() -> None:
    for job, tree, count, model in (
        ("10,000 quartets, one tree, JC", STAR, 10_000, "JC"),
        ("300 sets of five taxa, TN93+G", FIVE, 300, "TN93+G"),
        ("one quartet", STAR, 1, "JC"),
    ):
        evolve(tree, tree.count(",") + 1, 1000, count, "JC" if model == "JC" else "HKY+G")
        theirs = time_baseml("mc.paml", count, [TREES[0] if tree == STAR else tree], model)
        row(f"baseml: {job}", ours("baseml"), theirs, "baseml")
    evolve(STAR, 4, 1000, 1000, "JC")
    time_baseml("mc.paml", 1000, TREES[:1], "JC")
    Path("tree").write_text("4 3\n" + "\n".join(TREES))
    row(
        "baseml: 1,000 quartets, three trees",
        ours("baseml"),
        seconds(command, "baseml", repeats=1),
        "baseml",
    )

    tree = random_tree(100, 0.05)
    for job, arguments in (
        ("100 taxa x 10^5 sites x 20, HKY+G", (tree, 100, 10**5, 20, "HKY+G")),
        ("10,000 quartets, JC+GC", (STAR, 4, 1000, 10_000, "JC+GC")),
    ):
        theirs = seconds(evolve, *arguments, repeats=1)
        row(f"evolver: {job}", ours("evolver", 5), theirs, "evolver")
    theirs = time_seqboot(phyloboot.simulate(tree, sites=10**4).to_dict(), 500)
    Path("outfile").unlink()
    row(
        "seqboot: 100 taxa x 10^4 sites x 500",
        seconds(command, PHYLOBOOT, "seqboot", answers="I\nR\n500\nY\n5\n", repeats=1),
        theirs,
        "seqboot",
    )
