"""Files as users save them."""

import bz2
import contextlib
import gzip
import json
import lzma
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from Bio import AlignIO
from conftest import DATA, run
from hypothesis import given, settings
from hypothesis import strategies as st

import phyloboot
from phyloboot import InputError, read_alignment, read_alignments, read_tree

INPUTS = DATA / "inputs"
CLEAN = [str(record.seq) for record in AlignIO.read(INPUTS / "clean.fasta", "fasta")]


def cases(folder, wanted):
    listed = json.loads((INPUTS / folder / "cases.json").read_text(encoding="utf-8"))
    chosen = [case for case in listed if wanted(case)]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["file"])


def parse(text, here):
    (here / "data").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_alignment(here / "data")


@cases("", lambda case: case["expect"] == "same")
def test_ordinary_files(case, here):
    expected = dict(zip(case["names"], CLEAN, strict=True))
    data = (INPUTS / case["file"]).read_bytes()
    assert list(parse(data, here).to_dict().items()) == list(expected.items())
    if case["file"].startswith(("gzipped", "utf16", "bom", "cr")):
        return
    text = data.decode()
    padded = "\n\n" + text.replace("\n", " \t\n") + "\n\n"
    for variant in (
        lzma.compress(text.replace("\n", "\r\n").encode("utf-16")),
        bz2.compress(text.replace("\n", "\r").encode("utf-8-sig")),
        gzip.compress(padded.encode()),
        text.rstrip(),
    ):
        assert parse(variant, here).to_dict() == expected


@cases("", lambda case: case["expect"] == "refuse")
def test_refusals(case):
    message = run("infer", INPUTS / case["file"], "-m", "JC", status=2).stderr
    assert case["file"] in message or case["note"] == "Protein data."  # which the model refuses
    assert any(word in message.lower() for word in case["mentions"])


@cases("", lambda case: "jc69_lnl" in case)
def test_likelihoods_of_edge_cases(case):
    result = phyloboot.infer(INPUTS / case["file"], model="JC", replicates=0)
    expected = list(case["jc69_lnl"].values())
    assert [tree.log_likelihood for tree in result.trees] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("model", ["JC", "auto", "GTR+G"])
@pytest.mark.parametrize(
    ("file", "warning", "tied"),
    [
        ("identical_all", "Identical sequences: 'Alder', 'Birch', 'Cedar', 'Dogwood'", True),
        ("identical_two", "Identical sequences: 'Alder', 'Cedar'", False),
        ("all_gap_taxon", "No data for 'Dogwood'", True),
        ("saturated", "Saturated.*'(Alder|Birch|Cedar|Dogwood)'", True),
        ("one_site", "means nothing", False),
        ("absent_base", "base G", False),
    ],
)
def test_edge_cases_warn_and_tie(file, warning, tied, model):
    result = phyloboot.infer(INPUTS / f"{file}.fasta", model=model, replicates=200, seed=1)
    json.dumps(result.to_dict(), allow_nan=False)
    assert re.search(warning, " ".join(result.warnings))
    if tied:
        assert [tree.support for tree in result.trees] == pytest.approx([1 / 3] * 3, abs=0.12)


def test_several_data_sets_are_never_passed_over():
    path = INPUTS / "three_datasets.phy"
    assert "3 data sets" in run("infer", path, status=2).stderr
    datasets = [alignment.to_dict() for alignment in read_alignments(path)]
    assert list(datasets[0].values()) == CLEAN
    assert read_alignment(path, dataset=3).to_dict() == datasets[2] != datasets[0]


def test_clashing_first_words_keep_their_whole_headers():
    alignment = read_alignment(INPUTS / "names_first_word_clash.fasta")
    assert alignment.taxa == ("Quercus one", "Quercus two", "Fagus one", "Fagus two")


def test_compressed_standard_input():
    with (INPUTS / "gzipped.fasta.gz").open("rb") as file:
        done = run("infer", "-", "-m", "JC", "-b", 0, "--json", stdin=file)
    assert json.loads(done.stdout)["log_likelihood"] == pytest.approx(-442.382, abs=1e-3)


NEXUS = "#NEXUS\nbegin data; dimensions ntax=2 nchar=4; format {};\nmatrix\n{}\n;\nend;"


@pytest.mark.parametrize(
    "text",
    [
        "2 4\na-1 AC\nb AC\n\na-1 GT\nb RN\n",
        "2 4 I\na-1\nb\n1\nAC\n..\n3\nGT\nRN\n",
        "2 4 G\nG 2\n1122\na-1  AC 2\nGT 4\nb  ACRN\n",
        "2 4  cytb gene\na-1\tAC\nb\tAC\n\na-1\tGT\nb\tRN\n",
        "# STOCKHOLM 1.0\n#=GF CC\na-1\tACGT\nb\tACRN\n//\n",
        "CLUSTAL\n\na-1 ACGT 4\nb ACRN 4\n",
        "CLUSTAL\n\n    1  4\na-1 AC GT 4\nb   AC RN 4\n    ** .\n#S  (..)\n",
        "# STOCKHOLM 1.0\na-1 AC\nb AC\n#=GC SS_cons <>\n\na-1 G T\nb RN\n//\n",
        ">DL;a-1\nThe first\nAC GT*\n\n>DL;b\n\nACRN\n*\n",
        " x.msf  MSF: 4  Type: N  Check: 0 ..\n\n Name: a-1 Len: 4 Check: 0 Weight: 1\n"
        " Name: b Len: 4 Check: 0 Weight: 1\n\n//\n\na-1 ACGT\nb   ACRN\n",
        ">a-1\nACGT\n>b\nACRN\n(a-1:1,\nb:1)\n",
        "#NEXUS\nbegin taxa; dimensions ntax=2; taxlabels a-1 b; end; begin data; "
        "title 'Character Matrix'; dimensions nchar=4; matrix\na-1 ACGT\nb ACRN; end;",
        "My multiple alignment\n2 4\na-1 ACGT\nb ACRN\n",
        " >a-1\nAC\n;a remark\nGT\n >b\nacrx\n",
        "MAFFT multiple sequence alignment\n\na-1 ACGT\nb   ACRN\n    **\n",
        NEXUS.format("datatype=rna", "a-1 ACGU\nb AC{AG}N"),
        NEXUS.format("datatype=nucleotide matchchar=.", "a-1 ACGT [it's [a] remark]\nb ..(AG)n"),
        NEXUS.format("datatype=dna", "a-1 AC\nb AC\n\nGT\nRN"),
    ],
)
def test_dialects(text, here):
    assert parse(text, here).to_dict() == {"a-1": "ACGT", "b": "ACRN"}


def test_a_nexus_files_own_signs_for_missing_data(here):
    text = NEXUS.format("datatype=dna missing=0 gap=.", "a AC0T\nb A.GT")
    assert parse(text, here).to_dict() == {"a": "AC?T", "b": "A?GT"}


def test_pattern_counts_equal_the_sites_that_they_stand_for(here):
    counted = parse("4 3 P\na  AAC\nb  AAC\nc  ACT\nd  ACC\n\n200 12\n30\n", here)
    assert counted.to_dict()["c"] == "A" * 200 + "C" * 12 + "T" * 30
    one, other = (phyloboot.infer(x, model="F81", seed=1) for x in (counted, counted.to_dict()))
    assert one == other


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2 4\nA AC\nC G\nG T\nT ACG\n".replace("G T\nT ACG", "G T\nT TAC"), "sequences of 4"),
        ("2 6\nA AAA\nC CC\nG GGGG\nT T\n".replace("G GGGG\nT T", "G GG\nT TTT"), "ambiguous"),
        ("2 4\na ACGT\nb ACGT\nc ACGT\n", "more data follow on line 4"),
        ("2 4\na ACGT\nb ACGT\nAC\n", "more data follow"),
        ("2 4\na ACGT\nb ACGTA\n", r"'b' \(line 3\) has 5"),
        ("2 4\na AC.T\nb ACGT\n", "'.' at site 3"),
        ("2 4\na ACGT\nb ACGT\n\n2 4\na ACGT\n", "Data set 2"),
        ("2 2 P\na AC\nb AC\n5\n", "2 pattern counts"),
        ("2 12\na MKVLEFPQILEE\nb MKVLEFPQ%LEE\n", "site 9.*amino acid"),
        (">a\nACGT\n>b\nA..T\n", "A dot may mean"),
        (">a\nACGT\n>\nACGT\n", "no name"),
        ("ACGT" * 9 + "\n>b\n" + "ACGT" * 9, "before the first name"),
        (">Bj\xf6rk\nACGT\n".encode("latin-1"), "UTF-8"),
        (gzip.compress(b">a\nACGT\n" * 99, mtime=0)[:-9], "cut short"),
        (NEXUS.format("datatype=dna", "a MKIL\nb MKIL"), "like protein"),
        (NEXUS.format("datatype=dna", "a ACGT\na ACGT"), "NTAX"),
        (NEXUS.format("datatype=dna", "a ACGT\nb ACG"), "NCHAR"),
        ("#NEXUS\nbegin trees; tree t = (a,b,c); end;", "--trees"),
        ("2 4\na ACGT\nb ACGT\n\n  A-N\n  A-N\n", "more data follow"),
        ("2 13\nSample_01_A ACGTACGTACGT\nSample_02_C ACGTACGTACGT\n", "ends of the names"),
        ("2 4\na ACGT\nb ACGT\nlocus 2\n1 4\na ACGT\n", "2 data sets"),
        ("a\nACGTR ACGTR\n>b\nACGTRACGTR\n", "before the first name"),
        ("3 4\n>a\nACGT\n>b\nACGT\n", "header declares 3"),
        (NEXUS.format("datatype=dna", "a ACGT\n[b ACGT"), "never closed"),
        ("CLUSTAL W", "empty"),
        ("CLUSTAL\n\na ACGT\na ACGT\n", "Duplicate names"),
        ("CLUSTAL\n\nAlder a ACGT\nBirch b ACGT\n", "part of the name 'Alder'"),
        ("CLUSTAL\n\na AC\nb AC\n\na GT\n", "'b' is missing from a block"),
        ("# STOCKHOLM 1.0\na ACGT\nb ACG\n//\n", "differ in length"),
        (">a\n0101\n>b\n01%1\n", "site 3.*Binary"),
        ("2 4\na 0 1 0 1\nb 0 1 ? 1 1\n", "'b'.* has 5"),
        ("#MEGA\n!Title x;\n#a\nACGT\n#b\nACGT\n", "MEGA"),
        (">a\nACGT\n>b\nACGT\n=\n", "XMFA"),
        (">a    ACGTACGTACGT\n>b    ACGTACGTACGA\n//               -|1|\n", "pyRAD"),
        ("a    ACGTACGTACGT\nb    ACGTACGTACGA\n//              -|0|\n", "pyRAD"),
        (" MSF: 4 Type: N Check: 0 ..\n", r"as MSF\. Check"),
        ("LOCUS       X1", "known format"),
    ],
)
def test_faults_are_named(text, cause, here):
    with pytest.raises(InputError, match=cause):
        parse(text, here)


@pytest.mark.parametrize("header", ["4 1000000000000", "4 1999999999", "49999 5", "9999999999 5"])
def test_a_huge_header_allocates_nothing(header, here):
    parse("1 1\na A\n", here)
    tracemalloc.start()
    with pytest.raises(InputError, match="header declares"):
        parse(header + "\na ACGT\nb ACGT\nc ACGT\nd ACGT\n", here)
    assert tracemalloc.get_traced_memory()[1] < 2**27
    tracemalloc.stop()


def test_decompression_has_a_limit(here, monkeypatch):
    monkeypatch.setattr("phyloboot.io.text.MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        parse(gzip.compress(b">a\n" + b"A" * 2000), here)


def test_a_job_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (10**6, 10**6))
    with pytest.raises(InputError, match="GiB of memory"):
        phyloboot.fit(
            INPUTS / "trees/many_taxa.fasta", INPUTS / "trees/many_taxa.nwk", model="JC+G"
        )


@settings(max_examples=300)
@given(st.data(), st.integers(1, 5), st.integers(12, 70), st.integers(11, 80), st.booleans())
def test_phylip_layouts(tmp_path_factory, data, n_taxa, n_sites, width, interleaved):
    style = data.draw(st.sampled_from(["{:10}", "{} ", "{}\t", "{}  ", "{}\n"]))
    word = st.from_regex(r"[EFILPQ][A-Za-z0-9_.-]{0,9}", fullmatch=True)
    names = data.draw(st.lists(word, min_size=n_taxa, max_size=n_taxa, unique=True))
    rows = [data.draw(st.text("ACGTN-?R", min_size=n_sites, max_size=n_sites)) for _ in names]
    lines = [
        [
            style.format(name) * (not start) + row[start : start + width]
            for start in range(0, n_sites, width)
        ]
        for name, row in zip(names, rows, strict=True)
    ]
    blocks = zip(*lines, strict=True) if interleaved and style != "{}\n" else lines
    text = f"{n_taxa} {n_sites}\n" + "\n\n".join(map("\n".join, blocks))
    assert parse(text, tmp_path_factory.getbasetemp()).to_dict() == dict(
        zip(names, rows, strict=True)
    )


@settings(max_examples=400)
@given(st.sampled_from(sorted(INPUTS.rglob("*.[npas][ehuwlt]*"))), st.data())
def test_damaged_files_are_read_or_refused(tmp_path_factory, path, data):
    text = bytearray(path.read_bytes()[:1500])
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(text)))
        text[at : at + data.draw(st.integers(0, 70))] = data.draw(
            st.text(" \n019.;'[(>Aé", max_size=3)
        ).encode()
    damaged = tmp_path_factory.getbasetemp() / "damaged"
    damaged.write_bytes(text)
    with contextlib.suppress(InputError):
        assert (phyloboot.read_trees if "trees" in path.parts else read_alignment)(damaged)


EXAMPLES = [
    path
    for pattern in (
        "paml/**/*.nuc*",
        "paml/**/*.phy*",
        "paml/**/*.nexus*",
        "paml/**/*123.txt*",
        "paml/**/H1.txt*",
        "paml/**/HIV*[ens].txt*",
        "paml/**/mtCDNA[a.][pH]*.txt*",
        "paml/**/lysozymeSmall.txt*",
        "phylip/**/infile*",
        "phylip/**/dna.data*",
        "iqtree/**/example.phy*",
        "phyml/**/nucleic*",
        "phyml/**/example.nex*",
        "phyml/**/h1n1.nxs*",
        "phyml/**/seq.txt*",
        "mrbayes/**/[fprs]*.nex*",
    )
    for path in sorted(Path("/usr/share/doc").glob(pattern))
]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_debians_examples(path):
    text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
    declared = re.search(rb"(?i)ntax=(\d+)\s+nchar=(\d+)", text) or re.match(
        rb"\s*(\d+)\s+(\d+)", text
    )
    n_taxa, n_sites = map(int, declared.groups())
    if path.name.startswith("sceloporus"):
        n_sites -= 4 + 20 + 4 + 4 + 3 + 5  # the ranges of its `exclude` command
    for alignment in read_alignments(path):
        assert (alignment.n_taxa, alignment.n_sites) == (n_taxa, n_sites)


@cases("trees", lambda case: case["expect"] == "same" or "jc69_lnl" in case)
def test_tree_files(case):
    folder = INPUTS / "trees"
    value = phyloboot.log_likelihood(folder / case["alignment"], folder / case["file"], "JC")
    assert value == pytest.approx(case.get("jc69_lnl", -444.685), abs=1e-3)


def test_a_tree_with_a_foreign_tip():
    done = run("infer", INPUTS / "clean.fasta", "-t", INPUTS / "trees/bad_a.nwk", status=2)
    assert "'Hazel' in the tree" in done.stderr


def test_underscores_in_a_tree_match_blanks_in_the_alignment():
    tree = "((Alder_one:0.08,Cedar_3:0.12):0.05,B._pendula:0.16,'Dog wood':0.22)"
    value = phyloboot.log_likelihood(INPUTS / "strict_blanks.phy", tree, "JC")
    assert value == pytest.approx(-444.685, abs=1e-3)


def test_a_caterpillar_of_5000_taxa():
    text = "(" * 4999 + "t0:0.1" + "".join(f",t{i}:0.1):0.1" for i in range(1, 5000))[:-4] + ";"
    tree = read_tree(text)
    assert tree.newick == text
    sequences = dict.fromkeys(tree.taxa, "A")
    value = phyloboot.log_likelihood(sequences, tree, "JC")
    assert np.isfinite(value)
    assert phyloboot.log_likelihood(sequences, tree.rooted_at(["t0"]), "JC") == pytest.approx(value)
