"""Data that have had their constant columns removed."""

import json

import numpy as np
import pytest
import twin
from conftest import DATA, run, write_fasta
from hypothesis import given
from hypothesis import strategies as st

import phyloboot
from phyloboot import InputError
from phyloboot.likelihood.model_choice import bic

SNPS = DATA / "inputs" / "reported" / "variable_only.fasta"
COUNTS = [14821, 14884, 14975, 14911]
TWELVE = twin.random_tree(12, np.random.default_rng(3), 1.0)


def scaled(newick, factor):
    tree = phyloboot.read_tree(newick)
    lengths = tuple(length and length * factor for length in tree.lengths)
    return phyloboot.Tree(tree.parents, tree.labels, lengths)


def test_auto_corrects_and_says_that_lengths_have_no_scale():
    done = run("infer", SNPS, "-b", 200, "--seed", 1)
    assert "Alder and Birch apart from Cedar and Dogwood, with 100%" in done.stdout
    assert "+ASC" in done.stdout
    assert "no absolute scale" in done.stdout
    assert "--constant-sites" in done.stderr


def test_a_named_model_is_used_as_named_with_a_warning():
    result = phyloboot.infer(SNPS, model="JC", replicates=0)
    assert result.model == "JC"
    assert result.log_likelihood == pytest.approx(-1744.633, abs=0.002)
    assert any("+ASC" in text and "--constant-sites" in text for text in result.warnings)


def test_the_counts_give_the_answer_of_the_whole_alignment():
    ending = "".join(base * count for base, count in zip("ACGT", COUNTS, strict=True))
    whole = {name: row + ending for name, row in phyloboot.read_alignment(SNPS).to_dict().items()}
    expected = phyloboot.infer(whole, model="HKY", replicates=100, seed=1)
    words = ("-m", "HKY", "-b", 100, "--seed", 1, "--constant-sites", ",".join(map(str, COUNTS)))
    found = json.loads(run("infer", SNPS, *words, "--json").stdout)
    assert found["log_likelihood"] == pytest.approx(expected.log_likelihood, abs=1e-6)
    assert (found["n_sites"], found["tree"], found["warnings"]) == (60_000, str(expected.tree), [])
    in_raxml = phyloboot.fit(SNPS, expected.tree, model="HKY+ASC_STAM{%d/%d/%d/%d}" % tuple(COUNTS))  # noqa: UP031
    assert in_raxml.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-6)


@pytest.mark.parametrize("counts", ["1,2,3", [1, 2, 3, -4], "1,2,3,4.5", 7])
def test_bad_counts(counts):
    with pytest.raises(InputError, match="4 whole numbers"):
        phyloboot.infer(SNPS, constant_sites=counts)


@given(st.integers(0, 2**32), st.sampled_from([(4, 8, 0.5), (6, 12, 0.3), (12, 300, 0.6)]))
def test_no_constant_site_by_chance_is_no_such_case(seed, case):
    (n_taxa, n_sites, length), rng = case, np.random.default_rng(seed)
    tree = twin.random_tree(n_taxa, rng, length)
    data = phyloboot.Alignment.from_sequences(twin.evolve(tree, "K2P{3}", n_sites, rng).items())
    assert not any("+ASC" in text for text in phyloboot.fit(data, tree, model="JC").warnings)


def test_some_rows_of_snp_data_are_still_snp_data():
    data = phyloboot.simulate(scaled(TWELVE, 1e-3), model="JC+ASC", sites=500, seed=1).to_dict()
    result = phyloboot.infer(data, taxa="t0,t1,t2,t3", replicates=0)
    assert result.model.endswith("+ASC")
    assert any(f"{500 - result.n_sites} of 500 columns" in text for text in result.warnings)


def test_columns_that_could_be_constant_are_left_out_and_counted():
    rows = phyloboot.read_alignment(SNPS).to_dict()
    more = {
        name: row + end
        for (name, row), end in zip(rows.items(), ["AC", "AC", "A-", "RC"], strict=True)
    }
    plain, found = (phyloboot.infer(x, model="HKY+ASC", replicates=0) for x in (rows, more))
    assert found.log_likelihood == plain.log_likelihood
    assert any(text.startswith("2 of 411 columns") for text in found.warnings)
    with pytest.raises(InputError, match="No column varies"):
        phyloboot.infer(dict.fromkeys("abcd", "ACGT"), model="JC+ASC")


@pytest.mark.parametrize("factor", [0.1, 1e-9])
def test_the_correction_keeps_its_digits_on_any_scale(factor):
    """Two taxa differ at every site, so only the pair's share of the changes is left."""
    tree = scaled("(a:1,b:2);", factor)
    value = phyloboot.log_likelihood({"a": "ACGT", "b": "CAAG"}, tree, "JC+ASC")
    assert value == pytest.approx(4 * np.log(1 / 12), abs=1e-10)


@pytest.mark.parametrize("counts", [None, [10**8] * 4])
def test_a_search_finds_the_tree_where_a_change_is_one_in_millions(counts):
    truth = scaled(TWELVE, 1e-7)
    data = phyloboot.simulate(truth, model="HKY{4}+FQ+ASC", sites=2000, seed=1)
    model = "K2P" if counts else "K2P+ASC"
    result = phyloboot.infer(data, model=model, constant_sites=counts, replicates=10, seed=1)
    best = phyloboot.fit(data, truth, model=model, constant_sites=counts)
    assert result.log_likelihood == pytest.approx(best.log_likelihood, abs=1e-3)
    assert len(result.splits) == len(best.resolved_part.clades) >= 8
    assert np.median([split.support for split in result.splits]) == 1
    assert not [text for text in result.warnings if "converge" in text]


def test_adequacy_passes_the_right_model_and_rejects_the_wrong_one():
    options = {"adequacy": True, "simulations": 99, "seed": 1, "replicates": 0}
    assert phyloboot.compare(SNPS, **options).adequacy["p_value"] > 0.05
    assert phyloboot.compare(SNPS, model="JC", **options).adequacy["p_value"] == 0.01


def test_a_vcf_gets_the_correction_or_its_reference(here):
    whole = phyloboot.simulate("((a:.01,b:.01):.01,c:.01,d:.01);", sites=3000, seed=1).to_dict()
    write_fasta("genome.fa", {"one": whole["a"]})
    lines = ["##fileformat=VCFv4.2", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d"]
    for place, column in enumerate(zip(*whole.values(), strict=True), start=1):
        if len(alleles := list(dict.fromkeys(column))) > 1:
            calls = " ".join(str(alleles.index(base)) for base in column)
            lines.append(f"one {place} . {alleles[0]} {','.join(alleles[1:])} . . . GT {calls}")
    (here / "snps.vcf").write_text("\n".join([*lines, ""]).replace(" ", "\t"))
    assert phyloboot.infer("snps.vcf", replicates=0).model.endswith("+ASC")
    assert phyloboot.scan("snps.vcf", window=1000, replicates=0).model.endswith("+ASC")
    options = {"replicates": 50, "seed": 1}
    found = phyloboot.infer("snps.vcf", reference="genome.fa", **options)
    expected = phyloboot.infer(whole, **options)
    assert (found.fitted_model, found.tree) == (expected.fitted_model, expected.tree)
    windows = phyloboot.scan("snps.vcf", reference="genome.fa", window=1000, **options).loci
    expected_windows = phyloboot.scan(whole, window=1000, **options).loci
    assert windows["log_likelihood"] == pytest.approx(expected_windows["log_likelihood"])
    with pytest.raises(InputError, match="only for a VCF"):
        phyloboot.infer(whole, reference="genome.fa")


def with_no_calls(data, shares, seed=1):
    lost = np.random.default_rng(seed).random(data.states.shape) < np.reshape(shares, (-1, 1))
    return phyloboot.Alignment(data.taxa, np.where(lost, np.uint8(15), data.states))


def test_poorly_called_samples_do_not_attract_each_other():
    tree = "((a:.002,b:.002):.00005,c:.002,d:.002);"
    data = with_no_calls(
        phyloboot.simulate(tree, model="JC+ASC", sites=20_000, seed=1), [0.6, 0] * 2
    )
    result = phyloboot.infer(data, replicates=100, seed=1)
    assert result.model == "JC+ASC_MIS"
    assert (result.splits[0].taxa, result.splits[0].support) == (("a", "b"), 1)
    assert any("+ASC_MIS" in text for text in phyloboot.fit(data, tree, model="JC+ASC").warnings)


def test_a_search_allows_for_missing_calls():
    truth = scaled(TWELVE, 1e-3)
    data = phyloboot.simulate(truth, model="K2P{3}+ASC", sites=3000, seed=1)
    data = with_no_calls(data, [0.5, 0.1] * 6)
    result = phyloboot.infer(data, model="MFP+ASC", replicates=0, seed=1)
    assert result.model == "K2P+ASC_MIS"
    assert (
        result.log_likelihood > phyloboot.fit(data, truth, model=result.model).log_likelihood - 1e-3
    )


def test_auto_follows_the_ridge_of_the_scale():
    tree = "((a:.02,b:.002):.002,(c:.02,d:.002):.002,(e:.005,f:.005):.005);"
    for seed in range(4):
        data = phyloboot.simulate(tree, model="JC+ASC", sites=5000, seed=seed)
        assert (
            bic(phyloboot.fit(data, tree)) <= bic(phyloboot.fit(data, tree, model="JC+ASC")) + 1e-3
        )


def test_the_reference_matrices_are_told_and_a_scan_judges_all_rows():
    folder = DATA / "models" / "data"
    assert "+ASC" in phyloboot.quartets(folder / "morph12_variable.fasta", seed=1).model
    scanned = phyloboot.scan(folder / "snp10.fasta", taxa="ant,bee,cat,dog", replicates=0)
    assert scanned.model.endswith("+ASC")


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_snp_data_are_told_although_lost_calls_leave_constant_columns(share):
    tree = "((a:.02,b:.002):.002,(c:.02,d:.002):.002,(e:.005,f:.005):.005);"
    data = with_no_calls(phyloboot.simulate(tree, model="JC+ASC", sites=5000, seed=1), [share])
    assert phyloboot.fit(data, tree).model.endswith("+ASC_MIS")
