"""Likelihoods and fits against baseml's and IQ-TREE's."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import twin
from conftest import DATA, peer, write_fasta, write_phylip
from hypothesis import given
from hypothesis import strategies as st

import phyloboot
from phyloboot.models.families import PAIRS

REFERENCE = json.loads((DATA / "baseml_fits.json").read_text())
GAPPY = REFERENCE["alignments"]["gappy"]["sequences"]
RECORDS = pytest.mark.parametrize("record", REFERENCE["records"], ids=lambda record: record["id"])
APES = "((Human:0.05,Chimpanzee:0.07):0.03,Gorilla:0.08,(Orangutan:0.2,Gibbon:0.3):0.1);"


def data_of(record, primates):
    return {
        "alignment": GAPPY if record["alignment"] == "gappy" else primates,
        "tree": record["tree"],
        "taxa": record["taxa"],
        "complete_sites": record["cleandata"],
    }


def model_with_values(record):
    values = record["parameters"]
    family, _, gamma = record["model"].partition("+")
    rates = [values[name] for name in ("kappa", "kappa_AG", "kappa_CT") if name in values]
    if family == "GTR":
        rates = [values["rates"][pair] / values["rates"]["GT"] for pair in PAIRS[:5]]
    text = family + (f"{{{','.join(map(str, rates))}}}" if rates else "")
    return text + (f"+{gamma[:2]}{{{values['alpha']}}}" if gamma else "")


@RECORDS
def test_evaluation(record, primates):
    value = phyloboot.log_likelihood(model=model_with_values(record), **data_of(record, primates))
    assert value == pytest.approx(record["lnL"], abs=0.0005)


@RECORDS
@pytest.mark.parametrize("optimizer", ["newton", "brent"])
def test_fit(record, optimizer, primates):
    fit = phyloboot.fit(
        model=record["model"],
        clock=record["clock"],
        optimizer=optimizer,
        **data_of(record, primates),
    )
    assert record["lnL"] - 0.001 <= fit.log_likelihood <= record["lnL_max"] + 0.001
    assert fit.alignment.n_sites == record["sites"]
    assert fit.model_with_values.frequencies == pytest.approx(
        [record["parameters"]["freqs"][base] for base in "ACGT"], abs=1e-6
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("JC+I{0.3}", None),
        ("HKY{7}+F{0.3,0.3,0.1,0.3}+I{0.4}+G4{0.8}", None),
        ("TN93{4,9}+F{0.4,0.3,0.1,0.2}+I{0.1}", None),
        ("GTR{2,9,1.5,0.7,11}+F{0.3,0.35,0.1,0.25}+I{0.2}+G8{1.5}", None),
        ("T92{6}+F{0.3,0.2,0.2,0.3}", "HKY{6}+F{0.3,0.2,0.2,0.3}"),
    ],
)
def test_iqtree_at_fixed_values(ours, theirs, here):
    sequences = dict(zip(phyloboot.read_tree(APES).taxa, GAPPY.values(), strict=True))
    Path("tree").write_text(APES)
    write_fasta("data", sequences)
    peer("iqtree2", "-s", "data", "-te", "tree", "-blfix", "-m", theirs or ours, "-T", 1)
    expected = re.search(r"Log-likelihood of the tree: (\S+)", Path("data.iqtree").read_text())[1]
    assert phyloboot.log_likelihood(sequences, APES, ours) == pytest.approx(
        float(expected), abs=2e-4
    )


@pytest.mark.parametrize(
    ("model", "number", "nhomo"),
    [("T92", 5, 0), ("F81+FO", 2, 1), ("F84+FO", 3, 1), ("HKY+FO", 4, 1), ("TN93+FO", 6, 1)],
)
@pytest.mark.parametrize("optimizer", ["newton", "brent"])
def test_baseml_on_t92_and_fitted_frequencies(model, number, nhomo, optimizer, primates, here):
    write_phylip("data", primates.to_dict())
    Path("tree").write_text(f"5 1\n{APES}")
    Path("baseml.ctl").write_text(
        "seqfile = data\ntreefile = tree\noutfile = mlb\nfix_blength = 1\n"
        f"model = {number}\nnhomo = {nhomo}\n"
    )
    peer("baseml")
    expected = float(re.search(r"lnL\(.*\):\s*(\S+)", Path("mlb").read_text())[1])
    fit = phyloboot.fit(primates, APES, model=model, optimizer=optimizer)
    assert fit.log_likelihood == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 2**32), st.integers(3, 8), st.booleans())
def test_both_optimizers_reach_one_optimum(seed, n_taxa, clock):
    rng = np.random.default_rng(seed)
    tree, model = twin.random_tree(n_taxa, rng), twin.random_model(rng)
    sequences = twin.evolve(tree, model, 1000, rng)
    newton, brent = (
        phyloboot.fit(
            sequences, tree, model=re.sub(r"\{.*?\}", "", model), clock=clock, optimizer=o
        )
        for o in ("newton", "brent")
    )
    assert newton.log_likelihood == pytest.approx(brent.log_likelihood, abs=1e-4)
    assert clock or newton.log_likelihood >= phyloboot.log_likelihood(sequences, tree, model)


@pytest.mark.parametrize("optimizer", ["newton", "brent"])
def test_two_sequences_give_the_jukes_cantor_distance(optimizer):
    pair = {"a": "A" * 100, "b": "A" * 70 + "C" * 30}
    fit = phyloboot.fit(pair, "(a,b);", model="JC", optimizer=optimizer)
    assert sum(fit.branch_lengths) == pytest.approx(-0.75 * np.log(1 - 0.4), abs=1e-5)


@pytest.mark.parametrize("optimizer", ["newton", "brent"])
def test_lengths_reach_both_bounds_exactly(optimizer):
    sequences = {"a": "ACGT" * 20, "b": "ACGT" * 20, "c": "CGTA" * 20}
    fit = phyloboot.fit(sequences, "(a,b,c);", model="JC", optimizer=optimizer)
    assert fit.branch_lengths == [0, 0, 50]


def test_a_large_fixed_invariable_share_does_not_start_saturated(primates):
    short = "((Human:4e-4,Chimpanzee:5e-4):2e-4,Gorilla:6e-4,(Orangutan:1e-3,Gibbon:1e-3):1e-3);"
    fit = phyloboot.fit(primates, short, model="JC+I{0.999}")
    assert fit.log_likelihood > phyloboot.log_likelihood(primates, short, "JC+I{0.999}")


def test_a_base_of_frequency_zero_is_refused(primates):
    with pytest.raises(phyloboot.InputError, match="frequency is 0"):
        phyloboot.fit(primates, APES, model="HKY+F{0.5,0.5,0,0}")


@pytest.mark.parametrize("seed", range(8))
def test_rejected_trees_reach_the_best_of_many_random_starts(seed):
    rng = np.random.default_rng(seed)
    sequences = twin.evolve(twin.random_tree(5, rng, 0.2), "JC", 1000, rng)
    for _ in range(6):
        fit = phyloboot.fit(sequences, twin.random_tree(5, rng), model="JC")
        starts = np.minimum(rng.lognormal(-3, 2, (100, 7)), 2)
        best = fit.likelihood.maximize(starts, fit.likelihood.weights).log_likelihoods.max()
        assert fit.log_likelihood > best - 1e-5


def test_a_family_that_ties_transversions(primates, here):
    ours = phyloboot.infer(primates, model="TIM", replicates=20, seed=1)
    write_fasta("data", primates.to_dict())
    theirs = peer("iqtree2", "-s", "data", "-m", "TIM+F", "-T", 1, "-seed", 1, "-me", 1e-4)
    best = float(re.search(r"BEST SCORE FOUND : (\S+)", theirs)[1])
    assert ours.log_likelihood == pytest.approx(best, abs=0.01)
