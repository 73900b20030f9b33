"""The cases of data/inputs/reported, each against its stated result."""

import gzip
import json
import subprocess

import pytest
from conftest import COMMAND, DATA, run

import phyloboot
from phyloboot import InputError, read_alignment, read_tree

FOLDER = DATA / "inputs" / "reported"
CLEAN = list(read_alignment(FOLDER / "clean.fasta").to_dict().values())


def cases(folder, wanted):
    listed = json.loads((FOLDER / folder / "cases.json").read_text())
    return pytest.mark.parametrize("case", list(filter(wanted, listed)), ids=lambda c: c["file"])


@cases("", lambda case: case["expect"] == "same")
def test_alignments(case):
    alignment = read_alignment(FOLDER / case["file"])
    assert list(alignment.to_dict().items()) == list(zip(case["names"], CLEAN, strict=True))
    assert len(alignment.notes) == (2 if case["file"] == "nexus_exclude.nex" else 0)


@cases("", lambda case: case["expect"] == "refuse" and case["file"] != "bad_j.txt")
def test_refusals(case):
    with pytest.raises(InputError, match="(?i)" + "|".join(case["mentions"])):
        read_alignment(FOLDER / case["file"])


def test_xmfa_is_read_rather_than_named():
    expected = read_alignment(FOLDER / "clean.fasta").to_dict()
    assert read_alignment(FOLDER / "bad_j.txt").to_dict() == expected


def test_discrete_characters_are_called_so():
    assert read_alignment(FOLDER / "bad_k.phy").alphabet.is_discrete
    with pytest.raises(InputError, match="discrete characters"):
        read_alignment(FOLDER / "bad_k.phy", type="dna")


def test_what_a_file_leaves_out_is_reported():
    done = run("infer", FOLDER / "nexus_exclude.nex", "-m", "JC", "-b", 0, "--json")
    warnings = " ".join(json.loads(done.stdout)["warnings"])
    assert "12 of its 132 sites are left out: 1-12" in warnings
    assert "'Elm'" in warnings


@cases("", lambda case: case["file"].endswith(".maf"))
def test_genomes(case):
    result = phyloboot.scan(FOLDER / case["file"], model="JC", replicates=0)
    assert result.taxa == case["names"]
    if "also" in case:
        result = phyloboot.scan(FOLDER / case["file"], taxa=case["names"][:4], model="JC")
    assert result.loci["log_likelihood"][-1] == pytest.approx(-442.382, abs=0.002)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
@pytest.mark.parametrize("file", ["long_track.maf", "clean.fasta"])
def test_a_scan_reads_a_pipe(file, name, pack):
    words = [*COMMAND, "scan", name, "-m", "JC", "-b", "0"]
    done = subprocess.run(words, input=pack((FOLDER / file).read_bytes()), capture_output=True)
    assert b"\t-442.38" in done.stdout, done.stderr


@cases("trees", lambda case: True)
def test_trees(case):
    alignment, tree = (FOLDER / "trees" / case[key] for key in ("alignment", "file"))
    result = phyloboot.infer(alignment, trees=tree, model="JC", replicates=0)
    assert result.log_likelihood == pytest.approx(case["jc69_lnl"], abs=0.002)
    assert read_tree(tree).taxa == read_alignment(alignment).taxa
    assert "'" not in result.tree.newick
