"""Model strings, the user's matrices, and each kind of data through each command."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest
import twin
from conftest import peer, run
from scipy import stats
from test_model_records import REFERENCE, path_of

import phyloboot
from phyloboot import InputError, Model
from phyloboot.likelihood.model_choice import bic
from phyloboot.models import proteins
from phyloboot.models.families import CODES
from phyloboot.simulation.probabilities import expected_patterns

QUARTET = "((a:0.2,b:0.4):0.1,c:0.3,d:0.2);"
SEVEN = "(((a:.2,b:.1):.1,c:.3):.1,(d:.1,e:.2):.15,(f:.2,g:.1):.1);"


def test_every_name_and_alias_is_its_family():
    for name, family in REFERENCE["dna_families"].items():
        model = Model.parse(name)
        assert model.frequency_source == family["frequencies"]
        ties = [a == b for a, b in itertools.combinations(model.family.rate_classes, 2)]
        assert ties == [a == b for a, b in itertools.combinations(family["code"], 2)]
        assert all(Model.parse(alias.lower()) == model for alias in family["aliases"])
        if family["raxml_ng"] not in ("TIM1", "TIM2", "TIM3"):
            assert Model.parse(family["raxml_ng"]) == model


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("GTR{1/2/3/4/5/2}+FU{.1/.2/.3/.4}+G4m{.5}", "GTR{.5,1,1.5,2,2.5}+F{.1,.2,.3,.4}+G4{.5}"),
        ("HKY{0.5/2}+FC+IU{0.2}", "HKY{4}+F+I{0.2}"),
        ("TPM2uf{1/4/2}+FE+IO", "TPM2u{0.5,2}+FQ+I"),
        ("TIM2{1/4/2/6}", "TIM2e{0.5,2,3}"),
        ("TVM{1/2/3/4/2}+FO+ASC_LEWIS", "TVM{0.5,1,1.5,2}+FO+ASC"),
        ("JC+R2{1/3}{0.5/0.5}", "JC+R2{0.5,0.5,0.5,1.5}"),
        ("JC+I{0.2}+R2{0.4,0.625,0.4,1.875}", "JC+I{0.2}+R2{0.5,0.5,0.5,1.5}"),  # as printed
        ("BIN+G", "GTR2+FO+G4"),
        ("010020", "TN+F"),
        ("c20", "Poisson+C20+G4"),
        ("q.BIRD+r", "Q.bird+R4"),
    ],
)
def test_the_peers_spellings(theirs, ours):
    assert str(Model.parse(theirs)) == str(Model.parse(ours))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("GTR+G+R3", "Choose one"),
        ("GTR+I+ASC", "cannot go with"),
        ("GTR+C10", "for proteins"),
        ("LG+C20+F", "own frequencies"),
        ("LG+C60", "C10 and C20"),
        ("JC+G4a", "medians"),
        ("JC+R2{1,2,3}", "3 were given"),
        ("JC+R2{0,1,1,0}", "both a weight and a rate"),
        ("MULTI33_MK", "32 states"),
    ],
)
def test_what_is_no_model_is_refused_by_name(typed, cause):
    with pytest.raises(InputError, match=cause):
        Model.parse(typed)


def iqtree(*words):
    peer("iqtree2", "-s", "data.fa", "-T", 1, "-seed", 1, "-redo", "-keep-ident", *words)
    return Path("data.fa.iqtree").read_text()


def figure(report, label):
    return float(re.search(rf"{label}[^:\n]*: +(\S+)", report)[1])


@pytest.mark.parametrize(
    ("name", "model"),
    [
        *(("dna5", family + "+G") for family in ("TPM2", "TPM3u", "TIMe+F", "TVM+FO", "TN93+FQ")),
        ("dna8", "TIM2+R3"),
        ("snp10", "K3P+R2+ASC"),
        ("aa7", "Q.plant+F+I+G"),
        ("aa7", "LG+C10"),
        ("bin10", "GTR2+G"),
        ("morph8", "ORDERED+G"),
    ],
)
def test_a_fitted_model_has_the_same_likelihood_in_iqtree(name, model, here):
    tree = next(r["tree"] for r in REFERENCE["records"] if r["alignment"] == name)
    fit = phyloboot.fit(path_of(name), tree, model=model)
    phyloboot.write_alignment(fit.alignment, "data.fa")
    Path("tree").write_text(str(fit.tree))
    report = iqtree("-te", "tree", "-m", fit.fitted_model, "-blmin", 1e-9, "-blfix")
    assert figure(report, "Log-likelihood of the tree") == pytest.approx(
        fit.log_likelihood, abs=2e-3
    )


def paml_text(name):
    published = proteins._published()["matrices"][name]
    rows = np.split(published["exchangeabilities"], np.arange(1, 19).cumsum())
    lines = (" ".join(map(str, row)) for row in (*rows, [], published["frequencies"]))
    return "\n".join(lines) + "\n\nA R N D: 20 notes follow\n"


def test_a_users_matrix(here):
    data, tree = path_of("aa7"), REFERENCE["matrix_checks"]["tree"]
    Path("my+own.dat").write_text(paml_text("WAG").replace("\n", "\r\n"), encoding="utf-16")
    expected = phyloboot.log_likelihood(data, tree, "WAG+G{1}")
    for model in ("my+own.dat+G{1}", "PROTGTR{my+own.dat}+G4m{1}"):
        assert phyloboot.log_likelihood(data, tree, model) == pytest.approx(expected, abs=1e-9)
    options = {"model": "my+own.dat", "replicates": 0, "seed": 1, "output": "run"}
    first = phyloboot.infer(data, **options)
    Path("my+own.dat").write_text(paml_text("LG"))
    with pytest.raises(InputError, match="differs from this one in 'model'"):
        phyloboot.infer(data, **options)
    Path("my+own.dat").write_text("1 2 3")
    with pytest.raises(InputError, match="only 3 numbers"):
        phyloboot.infer(data, **options)
    Path("my+own.dat").unlink()
    assert first.model in phyloboot.load_result("run")._repr_html_()


def test_a_model_of_other_data_names_both_and_the_option():
    with pytest.raises(InputError, match=r"JC is a model for DNA.*protein.*--type"):
        phyloboot.infer(path_of("aa7"), model="JC")
    with pytest.raises(InputError, match="MULTI4_MK"):
        phyloboot.simulate(QUARTET, model="MK", sites=5)


@pytest.mark.parametrize(
    ("tree", "model"),
    [
        ("(a:0.2,b:0.5);", "mtMAM+I{0.2}+G{0.6}"),
        ("(a:0.3,b:0.3);", "LG+C10+I{0.1}+R2{0.7,0.4,0.3,2.4}"),
        ("(a:30,b:9);", "WAG"),
        (QUARTET, "GTR2+F{0.3,0.7}+G{1}"),
        (QUARTET, "MULTI5_ORDERED+R2{0.5,0.1,0.5,1.9}"),
        (QUARTET, "HKY{4}+F{0.1,0.2,0.3,0.4}+GC{0.5}+ASC"),
        ("((a:2e-5,b:4e-5):1e-5,c:3e-5,d:2e-5);", "MULTI3_MK+G{0.3}+ASC"),
        ("((a:0.02,b:0.04):0.1,c:0.03,d:0.2);", "K2P{5}+G{0.3}+ASC"),
        ("(a:0.02,b:0.01);", "LG+C10+G{1}+ASC"),
    ],
)
def test_simulated_patterns_have_their_probabilities(tree, model):
    n_sites, expected = 60_000, expected_patterns(phyloboot.read_tree(tree), Model.parse(model))
    found = phyloboot.simulate(tree, model=model, sites=n_sites, seed=1).patterns
    counts = dict(zip(map(bytes, found.states.T), found.weights, strict=True))
    seen = np.array([counts.get(bytes(column), 0) for column in expected.states.T])
    assert seen.sum() == n_sites
    means = n_sites * expected.weights
    bins = np.where(means > 5, np.arange(len(means)), means.argmax())  # the rare ones join in
    seen, means = (np.bincount(bins, x)[np.unique(bins)] for x in (seen, means))
    assert stats.chisquare(seen, means).pvalue > 0.001


@pytest.mark.parametrize(
    ("truth", "model", "values"),
    [
        ("WAG+G{0.7}", "WAG+G", {"Gamma shape alpha": 0.7}),
        ("GTR2+F{0.3,0.7}", "GTR2", {"Total tree length": 1.65}),
        ("MULTI4_MK+ASC", "MK+ASC", {"Total tree length": 1.65}),
    ],
)
def test_iqtree_recovers_what_was_simulated(truth, model, values, here):
    phyloboot.simulate(SEVEN, model=truth, sites=4000, seed=1, output="data.fa")
    Path("tree").write_text(SEVEN)
    report = iqtree("-te", "tree", "-m", model)
    for label, value in values.items():
        assert figure(report, label) == pytest.approx(value, rel=0.08)


@pytest.mark.parametrize("name", ["dna5", "dna12", "snp10", "bin10", "morph8"])
def test_auto_is_as_good_as_modelfinder(name, here):
    phyloboot.write_alignment(path_of(name), "data.fa")
    theirs = figure(iqtree("-m", "MF"), "Bayesian information criterion")
    assert bic(phyloboot.fit("data.fa", "data.fa.treefile")) < theirs + 0.02


@pytest.mark.parametrize("seed", range(6))
def test_auto_finds_what_fitting_every_model_finds(seed):
    rng = np.random.default_rng(seed)
    families = [name for pair in CODES.values() for name in pair]
    tree = twin.random_tree(4 + seed, rng)
    data = phyloboot.simulate(tree, model=twin.random_model(rng, families), sites=500, seed=seed)
    models = map("".join, itertools.product(families, ("", "+I", "+G", "+I+G", "+R2")))
    best = min(bic(phyloboot.fit(data, tree, model=model)) for model in models)
    assert bic(phyloboot.fit(data, tree)) < best + 1e-3


def test_auto_finds_the_matrix_of_a_protein():
    data = phyloboot.simulate(SEVEN, model="mtART+G{0.5}", sites=400, seed=1)
    assert phyloboot.fit(data, SEVEN, model="MFP").model == "mtART+G4"


@pytest.mark.parametrize(
    ("truth", "model", "type"),
    [
        ("JTT+G{1}", "JTT+G", "protein"),
        ("GTR2+F{0.4,0.6}", "GTR2", "binary"),
        ("MULTI6_MK+ASC", "MK+ASC", "morphology"),
        ("TIM3e{2,4,6}+R2{0.5,0.2,0.5,1.8}", "TIM3e+R2", "dna"),
    ],
)
def test_each_kind_of_data_goes_through_every_command(truth, model, type, here):
    phyloboot.simulate(SEVEN, model=truth, sites=600, seed=3, output="data.nex")
    options, four = {"model": model, "seed": 1, "threads": 1}, "a,b,d,e"
    result = phyloboot.infer("data.nex", replicates=4, output="run", **options)
    assert {split.taxa for split in result.splits} >= {("a", "b"), ("d", "e"), ("f", "g")}
    compared = phyloboot.compare(
        "data.nex", taxa=four, sowh="star", adequacy=True, simulations=39, **options
    )
    assert compared.sowh["p_value"] == 1 / 40 < compared.adequacy["p_value"]
    mapped = phyloboot.quartets("data.nex", trees=SEVEN, **options)
    assert all(b["support"] > b["alternative_1"] + b["alternative_2"] for b in mapped.branches)
    scanned = phyloboot.scan("data.nex", window=300, taxa=four, replicates=20, **options)
    assert scanned.trees[0]["share"] == 1
    for each in (result, compared, mapped, scanned, phyloboot.load_result("run")):
        assert each.to_dict()["type"] == type
        assert type in each._repr_html_().lower()
    again = phyloboot.simulate("run", seed=1)
    assert (again.type, again.n_sites) == (type, 600)
    assert again.alphabet == next(iter(phyloboot.resample("data.nex", replicates=1))).alphabet
    spec = {"simulate": {"tree": QUARTET, "model": truth, "sites": 2000}, "datasets": 5}
    summary = phyloboot.study(
        spec | {"analyze": {"model": model}, "replicates": 10}, seed=1
    ).summary
    assert summary["share_win_1"][0] == 1
    assert abs(summary["bias_length_b_1"][0]) < 0.1


def test_the_command_says_the_type_and_takes_it(here):
    rows = {"a": "ACGTTACGGA", "b": "ACGTTACGCA", "c": "ACGATACGGA", "d": "TCGATACGGA"}
    phyloboot.write_alignment(rows, "data.fa")
    assert "10 sites of DNA" in run("infer", "data.fa", "-b", 0).stdout
    result = json.loads(run("infer", "data.fa", "-b", 0, "--type", "protein", "--json").stdout)
    assert (result["type"], result["n_states"]) == ("protein", 20)


@pytest.mark.parametrize(("length", "seed"), [(1e-5, 1), (1.5, 2), (1.5, 3), (1.5, 4)])
@pytest.mark.parametrize("clock", [False, True])
def test_free_rates_give_their_likelihood_back_at_any_extreme(length, seed, clock):
    tree = twin.random_tree(4, np.random.default_rng(seed), length)
    data = phyloboot.simulate(tree, model="HKY{3}+FQ+G{0.5}", sites=20, seed=seed)
    fit = phyloboot.fit(data, tree, model="HKY+R2", clock=clock)
    again = phyloboot.log_likelihood(data, fit.tree, fit.fitted_model)
    assert again == pytest.approx(fit.log_likelihood, abs=1e-4)
