"""`simulate` and `resample`."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import twin
from conftest import PRIMATES, peer, run
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from xopen import xopen

import phyloboot
from phyloboot import InputError, Model
from phyloboot.simulation.probabilities import expected_patterns

TREE = "((a:0.1,b:0.4):0.07,c:0.02,d:0.3);"
FREQUENCIES = "+F{0.35,0.15,0.2,0.3}"
MODELS = [
    "JC",
    "K2P{4}+G4{0.4}",
    f"F81{FREQUENCIES}+I{{0.3}}",
    f"F84{{2}}{FREQUENCIES}+GC{{0.3}}",
    f"HKY{{6}}{FREQUENCIES}+I{{0.2}}+GC{{2}}",
    "T92{3}+F{0.3,0.2,0.2,0.3}",
    f"TN93{{2,7}}{FREQUENCIES}+I{{0.4}}+G8{{1}}",
    f"GTR{{2,5,0.5,1.3,8}}{FREQUENCIES}+GC{{40}}",
]


def fit_p_value(alignment, tree, model):
    expected = expected_patterns(phyloboot.read_tree(tree), Model.parse(model))
    assert expected.weights.sum() == pytest.approx(1, abs=1e-12)
    seen = dict(
        zip(map(bytes, alignment.patterns.states.T), alignment.patterns.weights, strict=True)
    )
    counts = np.array([seen.get(bytes(column), 0) for column in expected.states.T])
    means = expected.weights * alignment.n_sites
    pooled = np.where(means < 10, means.argmax(), np.arange(len(means)))
    counts, means = np.bincount(pooled, counts), np.bincount(pooled, means)
    return stats.chisquare(counts[means > 0], means[means > 0]).pvalue


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("tree", [TREE, "(a:0.2,b:0,c:3,d:0.2);"])
def test_patterns_follow_their_exact_probabilities(model, tree):
    alignment = phyloboot.simulate(tree, model=model, sites=10**6, seed=1)
    assert fit_p_value(alignment, tree, model) > 1e-3


@pytest.mark.parametrize("alpha", [0.01, 0.3, 1, 50, 10**4])
def test_continuous_gamma_against_its_closed_form(alpha):
    pair = expected_patterns(
        phyloboot.read_tree("(a:0.3,b:0.4);"), Model.parse(f"JC+GC{{{alpha}}}")
    )
    same = 0.25 + 0.75 * (1 + 4 * 0.7 / (3 * alpha)) ** -alpha
    assert pair.weights[~pair.variable].sum() == pytest.approx(same, abs=1e-11)


@pytest.mark.parametrize(
    ("settings", "model"),
    [
        ("0\n1\n1 0\n", "JC+GC{1}"),
        ("3\n2\n0.5 5\n0.3 0.15 0.35 0.2\n", f"F84{{2}}{FREQUENCIES}+G5{{0.5}}"),
        (
            "7\n1.6 0.1 0.2 0.4 0.26\n0.7 0\n0.3 0.15 0.35 0.2\n",
            f"GTR{{2,5,0.5,1.3,8}}{FREQUENCIES}+GC{{0.7}}",
        ),
    ],
)
def test_evolver_follows_the_same_probabilities(settings, model, here):
    Path("MCbase.dat").write_text(f"0\n4711\n4 200000 1\n-1\n{TREE}\n{settings}")
    peer("paml-evolver", 5, "MCbase.dat")
    assert fit_p_value(phyloboot.read_alignment("mc.paml"), TREE, model) > 1e-3


def test_baseml_recovers_the_parameters(here):
    run(
        "simulate",
        TREE,
        "-m",
        f"HKY{{6}}{FREQUENCIES}+G4{{0.5}}",
        "--sites",
        10**6,
        "--format",
        "patterns",
        "--seed",
        1,
        "-o",
        "data",
    )
    Path("tree").write_text(f"4 1\n{TREE}\n")
    Path("baseml.ctl").write_text(
        "seqfile = data\ntreefile = tree\noutfile = mlb\nmodel = 4\n"
        "fix_alpha = 0\nalpha = 1\nncatG = 4\nfix_blength = 1\n"
    )
    peer("baseml")
    found = re.search(r"lnL\(.*\n.*\n(.*)", Path("mlb").read_text())[1].split()
    assert list(map(float, found)) == pytest.approx([0.07, 0.1, 0.4, 0.02, 0.3, 6, 0.5], rel=0.03)


def test_ancestors_and_rates():
    data = phyloboot.simulate(
        TREE, model="JC+I{0.3}+G4{1}", sites=10**5, ancestral=True, site_rates=True, seed=2
    )
    assert data.tree.newick == "((a:0.1,b:0.4)node6:0.07,c:0.02,d:0.3)node5;"
    assert np.unique(data.site_rates) == pytest.approx([0, *twin.gamma_rates(1, 4) / 0.7])
    differs = data.states[1] != data.ancestors.states[data.ancestors.taxa.index("node6")]
    for rate in np.unique(data.site_rates):
        share = differs[data.site_rates == rate].mean()
        assert share == pytest.approx(0.75 * -np.expm1(-0.4 * rate * 4 / 3), abs=0.015)


@pytest.mark.parametrize("format_name", ["fasta", "phylip", "nexus"])
def test_files_hold_what_the_library_gives(format_name, here):
    words = ("--sites", 50, "--datasets", 3, "--seed", 5, "--format", format_name, "-m", "JC+GC{1}")
    done = run("simulate", TREE, *words, "--ancestral", "inner", "--site-rates", "rates")
    Path("tips").write_text(done.stdout)
    series = list(
        phyloboot.simulate(
            TREE, model="JC+GC{1}", sites=50, datasets=3, seed=5, ancestral=True, site_rates=True
        )
    )
    assert [a.to_dict() for a in phyloboot.read_alignments("tips")] == [a.to_dict() for a in series]
    assert np.loadtxt("rates") == pytest.approx(np.array([a.site_rates for a in series]), rel=1e-5)
    assert series[2].ancestors.to_dict()["node6"] in Path("inner").read_text()
    assert "seed 5" in done.stderr


def test_threads_change_nothing(here):
    for threads in (1, 3):
        phyloboot.simulate(
            TREE, sites=10**5, datasets=20, seed=1, threads=threads, output=f"{threads}"
        )
    assert Path("1").read_bytes() == Path("3").read_bytes()


def test_a_result_gives_tree_model_and_sites(primates, here):
    result = phyloboot.infer(primates, model="HKY+G", replicates=0, output="out")
    explicit = phyloboot.simulate(result.tree, model=result.fitted_model, sites=895, seed=1)
    assert phyloboot.simulate(result, seed=1).to_dict() == explicit.to_dict()
    assert result.fitted_model in run("simulate", "out").stderr


@pytest.mark.parametrize(
    ("tree", "model", "cause"),
    [
        ("(a,b,c);", "JC", "lengths are missing"),
        (TREE, "HKY{2}", "F{a,c,g,t}"),
        ("(a:1,a:1);", "JC", "Duplicate"),
    ],
)
def test_refusals(tree, model, cause):
    with pytest.raises(InputError, match=cause):
        phyloboot.simulate(tree, model=model, sites=5)


@given(st.integers(1, 40), st.data(), st.booleans(), st.sampled_from([None, 0.3, 1.0]))
def test_resampled_alignments_are_their_weights(n_sites, data, jackknife, fraction):
    alignment = phyloboot.simulate(TREE, sites=n_sites, seed=0)
    block = data.draw(st.integers(1, n_sites))
    options = {
        "replicates": 3,
        "jackknife": jackknife,
        "fraction": fraction,
        "block": block,
        "seed": 1,
    }
    pairs = zip(
        phyloboot.resample(alignment, **options),
        phyloboot.resample(alignment, format="weights", **options),
        strict=True,
    )
    for replicate, weights in pairs:
        assert (replicate.states == alignment.states.repeat(weights, axis=1)).all()
        assert not jackknife or weights.max() == 1
        assert weights.sum() == max(round(n_sites * (fraction or (0.5 if jackknife else 1))), 1)


def test_resampling_laws():
    alignment = phyloboot.simulate(TREE, sites=12, seed=0)

    def weights(**options):
        return np.array(
            list(
                phyloboot.resample(
                    alignment, replicates=20_000, format="weights", seed=1, **options
                )
            )
        )

    assert np.cov(weights().T) == pytest.approx(np.eye(12) - 1 / 12, abs=0.04)
    assert np.cov(weights(jackknife=True).T) == pytest.approx(
        (np.eye(12) - 1 / 12) * 3 / 11, abs=0.01
    )
    # Three blocks of four: each covers two sites d apart with chance (4 - d) / 12.
    overlap = np.maximum(4 - np.minimum(np.arange(12), 12 - np.arange(12)), 0)
    assert np.cov(weights(block=4).T)[0] == pytest.approx(3 * (overlap / 12 - 1 / 9), abs=0.03)


def test_resample_command(primates, here):
    run("resample", PRIMATES, "-b", 4, "--seed", 3, "-o", "out")
    written = [a.to_dict() for a in phyloboot.read_alignments("out")]
    assert written == [a.to_dict() for a in phyloboot.resample(primates, replicates=4, seed=3)]
    assert len(Counter(map(str, written))) == 4
    assert "--force" in run("resample", PRIMATES, "-o", "out", status=2).stderr


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst"])
def test_the_ending_decides_format_and_compression(ending, here):
    data = phyloboot.simulate(TREE, sites=99, seed=1, output=f"data.nex.{ending}")
    with xopen(f"data.nex.{ending}") as file:
        assert file.readline() == "#NEXUS\n"
    assert phyloboot.read_alignment(f"data.nex.{ending}").to_dict() == data.to_dict()
