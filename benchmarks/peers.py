"""Runs PAML, PHYLIP, IQ-TREE and RAxML in the working directory, each in its fastest way."""

from pathlib import Path

from benchmarks.timing import command, seconds

# As evolver and as phyloboot spell them.
MODELS = {
    "JC": ("0\n1\n0 0\n", "JC"),
    "JC+GC": ("0\n1\n1 0\n", "JC+GC{1}"),
    "HKY+G": ("4\n5\n0.5 4\n0.25 0.3 0.28 0.17\n", "HKY{5}+F{0.28,0.3,0.17,0.25}+G4{0.5}"),
    "GTR+GC": (
        "7\n1.2 0.3 0.2 0.4 0.25\n1 0\n0.25 0.3 0.28 0.17\n",
        "GTR{2,5,1.5,1.25,6}+F{0.28,0.3,0.17,0.25}+GC{1}",
    ),
}
BASEML_MODELS = {"JC": 0, "K2P": 1, "F81": 2, "F84": 3, "HKY": 4, "T92": 5, "TN93": 6, "GTR": 7}


def evolve(tree: str, n_taxa: int, n_sites: int, n_datasets: int = 1, model: str = "JC+GC") -> Path:
    """Run evolver under one of MODELS."""
    Path("MCbase.dat").write_text(
        f"0\n4711\n{n_taxa} {n_sites} {n_datasets}\n-1\n{tree}\n{MODELS[model][0]}"
    )
    command("paml-evolver", 5, "MCbase.dat")
    return Path("mc.paml")


def time_seqboot(sequences: dict[str, str], replicates: int) -> float:
    """Leaves the replicates in `outfile`."""
    rows = "".join(f"{name:10}{sequence}\n" for name, sequence in sequences.items())
    Path("infile").write_text(f"{len(sequences)} {len(next(iter(sequences.values())))}\n{rows}")
    Path("outfile").unlink(missing_ok=True)
    return seconds(
        command, "phylip", "seqboot", answers=f"I\n2\nR\n{replicates}\nY\n4533\n", repeats=1
    )


def time_baseml(
    data: str, n_datasets: int, trees: list[str], model: str, clock: bool = False, scale: float = 1
) -> float:
    """One run for each tree: with several trees in a run, baseml spends 95% of its time on RELL."""
    family, _, gamma = model.partition("+")
    Path("baseml.ctl").write_text(
        f"seqfile = {data}\ntreefile = tree\noutfile = mlb\nnoisy = 0\nverbose = 0\n"
        f"ndata = {n_datasets}\nmodel = {BASEML_MODELS[family]}\nfix_kappa = 0\nkappa = 2\n"
        f"fix_alpha = {int(not gamma)}\nalpha = {int(bool(gamma))}\nncatG = 4\n"
        f"clock = {int(clock)}\ncleandata = {int('-' not in Path(data).read_text())}\n"
    )
    return scale * _time_each_tree("baseml", "mlb", n_datasets, trees)


def _time_each_tree(program: str, output: str, n_datasets: int, trees: list[str]) -> float:
    total = 0.0
    for tree in trees:
        Path("tree").write_text(f"{tree.count(',') + 1} 1\n{tree}\n")
        total += seconds(command, program, repeats=1)
    if Path(output).read_text().count("lnL(") != n_datasets:
        raise RuntimeError(f"{program} did not fit every data set")
    return total


def time_codeml(data: str, n_datasets: int, trees: list[str], model: str) -> float:
    """Proteins under LG, with or without +F and +G. One run for each tree, as for baseml."""
    gamma = "+G" in model
    Path("codeml.ctl").write_text(
        f"seqfile = {data}\ntreefile = tree\noutfile = mlc\nnoisy = 0\nverbose = 0\nseqtype = 2\n"
        f"ndata = {n_datasets}\nmodel = {3 if '+F' in model else 2}\ncleandata = 1\n"
        "aaRatefile = /usr/lib/paml/data/dat/lg.dat\n"
        f"fix_alpha = {int(not gamma)}\nalpha = {int(gamma)}\nncatG = 4\n"
    )
    return _time_each_tree("codeml", "mlc", n_datasets, trees)


def time_iqtree(*options: object, data: str = "data.phy") -> float:
    return seconds(command, "iqtree2", "-s", data, "-T", 1, "-seed", 1, "-redo", *options)


def time_raxml(*options: object, data: str = "data.phy") -> float:
    """Debian's build always runs two threads, so it has both cores."""
    for path in Path().glob("RAxML_*"):
        path.unlink()
    words = ("raxmlHPC-PTHREADS-AVX", "-T", 2, "-s", data, "-p", 1, "-n", "run", *options)
    return seconds(command, *words, repeats=1)
