"""`infer` through the library and the command."""

import json
import pickle
import signal
import subprocess
import time

import numpy as np
import pytest
import twin
from conftest import COMMAND, PRIMATES, run, write_fasta

import phyloboot
from phyloboot import InputError

BEST = "((Human,Chimpanzee),Gorilla,(Orangutan,Gibbon));"
SECOND = "((Human,Gorilla),Chimpanzee,(Orangutan,Gibbon));"


def test_the_report():
    report = run("infer", PRIMATES, "--seed", 77).stdout
    for part in ("── Chimpanzee", BEST, "-2621.0458", "HKY+F+G4", "kappa 24.48", "seed 77"):
        assert part in report


def test_json_equals_the_library(primates):
    printed = json.loads(run("infer", PRIMATES, "-m", "k2p+g", "-b", 200, "--json").stdout)
    result = phyloboot.infer(primates, model="K2P+G", replicates=200, seed=printed["seed"])
    assert printed | {"provenance": 0} == result.to_dict() | {"provenance": 0}
    assert (printed["model"], set(printed["parameters"])) == ("K2P+G4", {"kappa", "alpha"})
    assert sum(tree["support"] for tree in printed["trees"]) == pytest.approx(1)
    value = phyloboot.log_likelihood(primates, printed["tree"], printed["fitted_model"])
    assert value == pytest.approx(printed["log_likelihood"], abs=1e-6)


def test_split_support_adds_up_the_trees_that_have_it(primates):
    result = phyloboot.infer(primates, model="JC", seed=1)
    for split in result.splits:
        having = [c.support for c in result.trees if f"({','.join(split.taxa)})" in _shape(c.tree)]
        assert (len(having), split.support) == (3, pytest.approx(sum(having)))


def _shape(tree):
    return phyloboot.Tree(tree.parents, tree.labels, (None,) * len(tree.parents)).newick


@pytest.mark.parametrize("seed", range(4))
def test_auto_finds_what_fitting_each_model_on_every_tree_finds(seed):
    rng = np.random.default_rng(seed)
    sequences = twin.evolve(twin.random_tree(4 + seed % 2, rng), twin.random_model(rng), 400, rng)
    result = phyloboot.infer(sequences, replicates=0)
    usual = [family + end for family in ("JC", "K2P", "HKY", "GTR") for end in ("", "+I", "+G")]
    values = {
        model: phyloboot.infer(sequences, model=model, replicates=0).log_likelihood
        for model in (*usual, *(score.model for score in result.models[:3]))
    }
    for score in result.models[:3]:
        assert score.log_likelihood == pytest.approx(values[score.model], abs=1e-3)
    for model, value in values.items():
        n_values = 2 * len(sequences) - 3 + phyloboot.Model.parse(model).n_free_parameters
        assert result.models[0].bic < n_values * np.log(400) - 2 * value + 1e-6


def test_given_trees_keep_their_order_and_repeats_merge(primates):
    again = "(Gibbon,Orangutan,(Chimpanzee,(Gorilla,Human)));"
    result = phyloboot.infer(primates, model="JC", trees=[SECOND, BEST, again], seed=1)
    assert [_shape(c.tree) for c in result.trees] == [SECOND, BEST]
    assert {s.taxa: s.support for s in result.splits} == {
        ("Human", "Chimpanzee"): result.trees[1].support,
        ("Orangutan", "Gibbon"): None,
    }
    assert "3 repeats 1" in result.warnings[0]


def test_three_taxa_point_to_the_clock():
    done = run("infer", PRIMATES, "--taxa", "Human, Gorilla,Gibbon", "--json")
    assert "--clock" in done.stderr
    assert [tree["support"] for tree in json.loads(done.stdout)["trees"]] == [None]


def test_clock_trees_are_ultrametric(primates):
    tree = phyloboot.infer(primates, model="HKY", clock=True, replicates=0).tree.to_dendropy()
    assert np.ptp(tree.calc_node_root_distances()) < 1e-12


def test_other_libraries_objects_go_in_and_out(primates):
    fit = phyloboot.fit(primates, BEST, model="JC")
    for alignment in (
        PRIMATES,
        primates.to_dict(),
        primates.to_biopython(),
        primates.to_dendropy(),
    ):
        for tree in (fit.tree, fit.tree.newick, fit.tree.to_dendropy(), fit.tree.to_biopython()):
            assert phyloboot.log_likelihood(alignment, tree, "JC") == pytest.approx(
                fit.log_likelihood
            )
    assert pickle.loads(pickle.dumps(fit)).site_log_likelihoods.sum() == pytest.approx(
        fit.log_likelihood
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["ragged"], "'c' has 3 sites"),
        (["absent"], "absent"),
        ([PRIMATES, "-m", "WAG"], "WAG is a model for protein"),
        ([PRIMATES, "-m", "JC+GC{1}"], "simulation only"),
        ([PRIMATES, "-t", "tree"], "'Bonobo' in the tree but not"),
        ([PRIMATES, "--taxa", "Human,Gorila,Gibbon"], "Did you mean 'Gorilla'"),
        ([PRIMATES, "--taxa", "Human,Gibbon"], "at least three"),
        ([PRIMATES, "-b", -1], "Replicates"),
        ([PRIMATES, "-T", 0], "threads"),
    ],
)
def test_bad_input_is_named(words, cause, here):
    write_fasta("ragged", {"a": "ACGT", "b": "ACGT", "c": "ACG"})
    (here / "tree").write_text(BEST.replace("Human", "Bonobo"))
    assert cause in run("infer", *words, status=2).stderr


@pytest.mark.parametrize(
    ("tree", "model", "cause"),
    [
        ("(a:1,b:1,c:1);", "K2P+G", "K2P{kappa} and"),
        ("(a,b,c);", "JC", "missing"),
        ("(a:1,b:-1,c:1);", "JC", "-1"),
    ],
)
def test_log_likelihood_needs_every_value(tree, model, cause):
    with pytest.raises(InputError, match=cause):
        phyloboot.log_likelihood(dict.fromkeys("abc", "ACGT"), tree, model)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_run(threads):
    words = ["infer", str(PRIMATES), "-m", "GTR+I+G", "--optimizer", "brent", "-b", "9999999"]
    with subprocess.Popen([*COMMAND, *words, "-T", str(threads)], stderr=subprocess.PIPE) as job:
        time.sleep(2)
        job.send_signal(signal.SIGINT)
        assert job.wait(timeout=10) == 130
        assert b"Traceback" not in job.stderr.read()


@pytest.mark.parametrize("model", ["JC", "HKY", "GTR+G"])
def test_an_unrelated_sequence_is_named_however_short_its_branch_comes_out(primates, model):
    assert not phyloboot.infer(primates, model=model, replicates=0).warnings
    for seed in range(6):
        noise = "".join(np.random.default_rng(seed).choice(list("ACGT"), primates.n_sites))
        data = primates.select(primates.taxa[:4]).to_dict() | {"noise": noise}
        warnings = phyloboot.infer(data, model=model, replicates=0).warnings
        assert any("'noise'" in warning and "unrelated" in warning for warning in warnings)


def test_unrooted_candidates_are_not_fitted_as_polytomies_under_a_clock(primates):
    unrooted = "((Human,Chimpanzee),Gorilla,(Orangutan,Gibbon));"
    rooted = "((((Human,Chimpanzee),Gorilla),Orangutan),Gibbon);"
    with pytest.raises(phyloboot.InputError, match="needs rooted trees"):
        phyloboot.infer(primates, clock=True, trees=unrooted)
    beside = phyloboot.infer(primates, model="JC", clock=True, trees=[rooted, unrooted])
    assert "polytomy" in beside.warnings[0]


@pytest.mark.parametrize(
    ("tree", "sites", "seed"),
    [
        ("((a:0.7351,b:0.4350):0.0025,c:1.0410,d:0.0964);", 200, 1206),
        ("((a:4.4212,b:0.5059):2.0476,c:1.1584,d:0.4754);", 20_000, 1349),
    ],
)
def test_auto_scores_close_models_on_their_best_trees_where_branches_are_long(tree, sites, seed):
    data = phyloboot.simulate(tree, model="JC+I{.6}", sites=sites, seed=seed)
    scores = phyloboot.infer(data, clock=True, replicates=0).models
    for score in (each for each in scores if each.bic < scores[0].bic + 10):
        complete = phyloboot.infer(data, model=score.model, clock=True, replicates=0)
        assert score.log_likelihood == pytest.approx(complete.log_likelihood, abs=1e-4)
