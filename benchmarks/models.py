"""Proteins, model choice, +R and +ASC, on one thread."""

import re
from functools import partial
from pathlib import Path

import phyloboot
from benchmarks.data import STAR, TREES
from benchmarks.peers import time_codeml, time_iqtree, time_seqboot
from benchmarks.timing import row, seconds
from phyloboot.likelihood.model_choice import bic

infer = partial(phyloboot.infer, seed=1, threads=1)


def example(name: str) -> phyloboot.Alignment:
    """One that Debian's packages bring. The peers find it in data.phy."""
    data = phyloboot.read_alignment(next(Path("/usr/share/doc").glob(f"{name}*")))
    phyloboot.write_alignment(data, "data.phy", force=True)
    return data


def reported(label: str) -> float:
    return float(re.search(rf"{label}[^:]*: (\S+)", Path("data.phy.iqtree").read_text())[1])


def protein_search() -> None:
    data, model = example("phyml/examples/proteic"), "LG+G4"
    search = seconds(infer, data, model=model, replicates=0)
    theirs = time_iqtree("-m", model)
    lead = infer(data, model=model, replicates=0).log_likelihood - reported("Log-likelihood of")
    row(f"Search, 37 proteins, {model}; lnL {lead:+.2f}", search, theirs, "IQ-TREE")
    replicate = (seconds(infer, data, model=model, replicates=20) - search) / 20
    row("Its replicate", replicate, time_iqtree("-m", model, "-bo", 2) / 2, "IQ-TREE")


def protein_quartets() -> None:
    data = phyloboot.simulate(STAR, model="LG+G4{1}", sites=500, seed=1)
    for model in ("LG", "LG+G4", "LG+F+G4"):
        ours = seconds(infer, data, model=model, replicates=2000) / 2000
        theirs = time_seqboot(data.to_dict(), 20) + time_codeml("outfile", 20, TREES, model)
        row(f"Quartet replicate, 500 sites, {model}", ours, theirs / 20, "seqboot + codeml")


def choice() -> None:
    for name in ("iqtree/examples/example.phy", "phyml/examples/nucleic", "phyml/examples/proteic"):
        data = example(name)
        theirs = time_iqtree("-m", "MF", "-keep-ident")
        tree = phyloboot.read_tree("data.phy.treefile")
        lead = bic(phyloboot.fit(data, tree)) - reported(r"\(BIC\) score")
        # ModelFinder finds its own tree, and so does this.
        ours = seconds(phyloboot.quartets, data, quartets=1, seed=1, threads=1)
        job = f"`auto`, {data.n_taxa} taxa, {data.type}; BIC {lead:+.2f} on the same tree"
        row(job, ours, theirs, "ModelFinder")


def other_terms() -> None:
    data = example("iqtree/examples/example.phy")
    quartet = data.select(data.taxa[:4])
    for rows, replicates in ((data, 50), (quartet, 20_000)):
        for chosen, model in ((rows, "GTR+R4"), (rows.variable_sites(), "GTR+G4+ASC")):
            job = partial(seconds, infer, replicates=replicates)
            name = f"`infer -b {replicates}`, {rows.n_taxa} taxa, {model}"
            row(name, job(chosen, model=model), job(rows, model="GTR+G4"), "GTR+G4, all sites")


def run() -> None:
    protein_search()
    protein_quartets()
    choice()
    other_terms()
