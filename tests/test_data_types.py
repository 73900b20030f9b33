"""Proteins and discrete characters: telling them from DNA, reading, writing and converting."""

import contextlib
import io
import random
import re
from pathlib import Path

import dendropy
import numpy as np
import pytest
from Bio import AlignIO
from Bio.Nexus import Nexus
from conftest import peer
from hypothesis import given, settings
from hypothesis import strategies as st

from phyloboot import Alignment, InputError, read_alignment, write_alignment
from phyloboot.alphabets import PROTEIN, SYMBOLS, type_named
from phyloboot.io.alignments import as_alignment, parse_alignments
from phyloboot.io.writers import FORMATS, format_alignment, template_for

ACIDS = "ARNDCQEGHILKMFPSTWYV"
SIGNS = {
    "dna": list("ACGTRYKMSWBDHVN-?"),
    "protein": [*ACIDS, *"BZJX-?"],
    "binary": list("01-?"),
    "morphology": [*SYMBOLS, "-", "?", "{01}", "{12}", "{02A}"],
}


def parse(text, type=None):
    (alignment,) = parse_alignments(text.encode(), type)
    return alignment


def fasta(*rows):
    return "".join(f">{name}\n{row}\n" for name, row in zip("abcdef", rows, strict=False))


def block(settings, *rows, n_sites=4, before=""):
    matrix = "\n".join(f"{name} {row}" for name, row in zip("abcdef", rows, strict=False))
    return (
        f"begin data; dimensions ntax={len(rows)} nchar={n_sites}; format {settings};\n"
        f"{before}matrix\n{matrix}\n;end;\n"
    )


def drawn(signs, n_sites=60, n_taxa=4):
    rng = random.Random(1)
    return ["".join(rng.choices(signs, k=n_sites)) for _ in range(n_taxa)]


def rows_of(alignment):
    return list(alignment.to_dict().values())


def text_of(alignment, format_name):
    start = template_for(alignment.taxa, format_name, alignment.alphabet).start
    return (start + format_alignment(alignment, format_name)).decode()


def assert_same(one, other):
    assert (one.taxa, one.alphabet) == (other.taxa, other.alphabet)
    assert np.array_equal(one.states, other.states)


@st.composite
def alignments(draw):
    type, n_sites = draw(st.sampled_from(list(SIGNS))), draw(st.integers(1, 12))
    row = st.lists(st.sampled_from(SIGNS[type]), min_size=n_sites, max_size=n_sites)
    word = st.from_regex(r"[A-Za-z0-9][a-z0-9_.]{0,11}", fullmatch=True)
    names = draw(st.lists(word, min_size=1, max_size=4, unique_by=str.lower))
    # A set of all states is missing data, after which the highest state might not occur.
    last = "{03}" if type == "morphology" else ""
    return as_alignment({name: "".join(draw(row)) + last for name in names}, type=type)


@pytest.mark.parametrize(
    ("rows", "type", "n_states", "note"),
    [
        (drawn("ACGT"), "dna", 4, ""),
        (drawn("ACGT" * 2 + "RYKMSW"), "dna", 4, ""),
        (drawn("ACGT" + "N" * 16), "dna", 4, ""),
        (drawn("ACGT" + "RYKMSW"), "dna", 4, "--type protein"),
        (drawn("ACGTRYKMSWBDHV"), "dna", 4, "--type protein"),
        (["NNNN", "-?-?"], "dna", 4, ""),
        (["MKVHDRSTWY", "MKVHDRSAWY"], "protein", 20, "--type dna"),
        (["MKVL", "MKIL"], "protein", 20, ""),
        (drawn(ACIDS.lower()), "protein", 20, ""),
        (["X" * 6000, *drawn(ACIDS + "-" * 80, 6000)], "protein", 20, ""),
        (["0000", "0-?0"], "binary", 2, ""),
        (["0101", "0?41"], "morphology", 5, ""),
        (["01{02}1", "0111"], "morphology", 3, ""),
        (drawn("0123456789a"), "morphology", 11, ""),
        (drawn(SYMBOLS, 200), "morphology", 32, ""),
        (["0101", "01N1"], "morphology", 24, "If N is a slip"),
    ],
)
def test_letters_show_their_type(rows, type, n_states, note):
    n_sites = len(re.sub("{.*?}", "?", rows[0]))
    phylip = f"{len(rows)} {n_sites}\n" + "".join(f"t{i}  {row}\n" for i, row in enumerate(rows))
    clustal = "CLUSTAL\n\n" + phylip.partition("\n")[2]
    for text in fasta(*rows), phylip, clustal, block("", *rows, n_sites=n_sites):
        alignment = parse(text)
        assert (alignment.type, alignment.alphabet.n_states) == (type, n_states)
        assert rows_of(alignment) == [row.upper() for row in rows]
        assert [note in each for each in alignment.notes] == [True] * bool(note)


@pytest.mark.parametrize("stray", "EJ%*1é")
@pytest.mark.parametrize("signs", ["ACGT", "ACGTRYKM", "ACGT" + "N" * 16])
@pytest.mark.parametrize("n_sites", [8, 500])
def test_a_stray_letter_does_not_change_the_type_of_dna(stray, signs, n_sites):
    rows = drawn(signs, n_sites)
    rows[2] = rows[2][:4] + stray + rows[2][5:]
    for text in fasta(*rows), block("", *rows, n_sites=n_sites):
        with pytest.raises(InputError, match=re.escape(f"'c' has '{stray}' at site 5")):
            parse(text)


@pytest.mark.parametrize(
    ("text", "type", "cause"),
    [
        (fasta(*drawn(ACIDS, 90), "ACG" * 30), None, "'a'.*looks like protein"),
        (fasta("ACGTAC0101010101", "ACGTAT0101010111"), None, "'a' has '0' at site 7"),
        (fasta("MKIL", "MKIL"), "dna", "like protein.*--type"),
        (fasta("0101", "0101"), "protein", "like discrete.*--type"),
        ("2 4\na 0101\nb 0101\n", "dna", "like discrete.*--type"),
        (fasta("0101", "0121"), "binary", "'2' at site 3.*--type morphology"),
        ("2 4\na 0101\nb 0121\n", "binary", "'2' at site 3.*--type morphology"),
        (block("datatype=restriction", "0101", "0121"), None, "'2' at site 3"),
        (fasta("0{12}01", "0{01}W1"), None, "'b' has 'W' at site 3"),
        (fasta("0{12}01", "0{01}¡1"), None, "'b' has '¡' at site 3"),
        (fasta("0{12}01", "01{011"), None, "site 3. A set must be closed"),
        (fasta("0{12}01", "010"), None, "'b' has 3 sites"),
        (fasta("MKILE", "MK.LE"), None, "first sequence's amino acid"),
        ("MKILEMKILEMKILE\n" + fasta("MKILEMKILEMKILE"), None, "before the first name"),
        ("2 6\na MKILEF\nb MKILEF\nc MKILEF\n", None, "more data follow on line 4"),
        ("2 6\na 010101\nb 010101\nc 010101\n", None, "more data follow on line 4"),
        ("2 4\na 0101\nb 0101\n\n0101 0101\n0101 0101\n", None, "more data follow"),
        ("2 6\na MKILEF\nb MKILEF\n2 6\na MKILEF\nb MKILE\n", None, "Data set 2"),
        (block('datatype=standard symbols="xyz"', "xyzx", "xy1x"), None, "'1' at site 3.*SYMBOLS"),
        (block('datatype=standard symbols="01"', "0101", "01{0N}1"), None, "site 3.*SYMBOLS"),
        (block("datatype=mixed(standard:1-2,dna:3-4)", "01AC", "01AC"), "dna", "mixed"),
        (fasta("ACGT"), "codon", "one of dna, protein, binary, morphology, not 'codon'"),
    ],
)
def test_faults_are_named(text, type, cause):
    with pytest.raises(InputError, match=cause):
        list(parse_alignments(text.encode(), type))


def test_a_given_type_decides():
    assert list(map(type_named, ["AA", "nt", "Bin", "MORPH"])) == [
        *("protein", "dna", "binary", "morphology")
    ]
    assert parse(fasta("ACGT"), "aa").type == "protein"
    assert parse(fasta("0101"), "morph").type == "morphology"
    assert parse(block('datatype=standard symbols="ACGT"', "ACGT"), "dna").to_dict() == {
        "a": "ACGT"
    }
    doubtful = parse("2 3 P\na MKV\nb HDR\n1 2 3\n")
    again = as_alignment(doubtful, type="dna")
    assert (doubtful.type, again.type, again.notes) == ("protein", "dna", ())
    assert again.to_dict() == doubtful.to_dict() == {"a": "MKKVVV", "b": "HDDRRR"}


MSF = (
    " x  MSF: {0}  Type: {1}  Check: 0 ..\n\n Name: a Len: {0} Check: 0 Weight: 1\n\n//\n\na {2}\n"
)


@pytest.mark.parametrize(
    ("text", "type", "rows"),
    [
        (fasta("mkbzjxuo*?-~ILE"), "protein", ["MKBZJXXXX?--ILE"]),
        (MSF.format(4, "P", "AC.T"), "protein", ["AC-T"]),
        (MSF.format(4, "N", "DHVK"), "dna", ["DHVK"]),
        (">P1;a\n\nACGT*\n", "protein", ["ACGT"]),
        (">XX;a\n\nMKIL*\n", "protein", ["MKIL"]),
        (">P1;a\n\n" + "ACGT" * 20 + "*\n", "dna", ["ACGT" * 20]),
        ("# STOCKHOLM 1.0\na MKil\nb MK..\n//\n", "protein", ["MKIL", "MK--"]),
        ("> 1:1-4 + a\nMKIL\n> 2:1-4 + b\nMKIE\n=\n", "protein", ["MKIL", "MKIE"]),
        ("2 4\n>\na\nMKIL*\n>\nb\nMKIE*\n", "protein", ["MKIL", "MKIE"]),
        ("2 5\na MKILE 5\nb ..L.. 5\n\nThese are from the paper\n", "protein", ["MKILE", "MKLLE"]),
        (
            block("datatype=protein missing=N", "{DN}{IL}{AW}N", "A.(QE)X"),
            "protein",
            ["XJX?", "AJZX"],
        ),
        (block("datatype=protein", "{DN}CGT", "ACGT"), "protein", ["BCGT", "ACGT"]),
        (fasta("2{10}(01)(0,1){0 1}{1}{1?}{012}"), "morphology", ["2{01}{01}{01}{01}1??"]),
        (fasta("0121", "(0,1)1\n2(1,2)"), "morphology", ["0121", "{01}12{12}"]),
        ("2 3\nx(1) {01}2 0\ny .(1, 2).\n", "morphology", ["{01}20", "{01}{12}0"]),
        ("2 5\na1 010\nb1 101\n\na1 2{01}\nb1 10\n", "morphology", ["0102{01}", "10110"]),
        ("2 2 P\na 01\nb 11\n2 1\n", "binary", ["001", "111"]),
        ("CLUSTAL\n\na 01 01\nb (01)1 12\n", "morphology", ["0101", "{01}112"]),
        (block("datatype=restriction", "01-?"), "binary", ["01-?"]),
        (block('datatype=standard symbols="0~6"', "06{1~3}(0 1)"), "morphology", ["06{123}{01}"]),
        (block('datatype=standard symbols=" 1 2 3"', "1231"), "morphology", ["1231"]),
        (block('datatype=standard symbols="z y x"', "ZYx{xz}"), "morphology", ["012{02}"]),
        (block('symbols="a~d"', "abcd"), "morphology", ["0123"]),
        (block('datatype=standard symbols="aA" respectcase', "aAAa"), "binary", ["0110"]),
        (block('datatype=standard symbols="+-" gap=.', "+-.?"), "binary", ["01??"]),
        (
            block('datatype=standard matchchar=: missing=N equate="P={01} Q=2"', "PQ0N", "::{pq}1"),
            "morphology",
            ["{01}20?", "{01}2?1"],
        ),
        (block("missing=N", "01N1"), "binary", ["01?1"]),
        (
            block("datatype=standard interleave", "01", "1{01}\n\n21\n(1 2)0"),
            "morphology",
            ["0121", "1{01}{12}0"],
        ),
        (
            block(
                'DATATYPE = STANDARD RESPECTCASE GAP = - MISSING = ? SYMBOLS = "  0 1 2"',
                "01(0 2)-",
                before="CHARSTATELABELS 1 'wing; 5'' long' / absent present, 2 matrix / a b;\n",
            ),
            "morphology",
            ["01{02}-"],
        ),
        (
            block("datatype=standard", "0151", "01-?") + "begin paup; exclude gapped; end;",
            "binary",
            ["011", "01?"],
        ),
    ],
)
def test_dialects(text, type, rows):
    alignment = parse(text)
    assert (alignment.type, rows_of(alignment)) == (type, rows)


def test_the_type_picks_among_nexus_blocks():
    protein, standard = block("datatype=protein", "MKIL"), block("datatype=standard", "0121")
    text = "#NEXUS\n" + protein + standard + block("datatype=dna", "ACGT")
    for type, row in {None: "ACGT", "protein": "MKIL", "morphology": "0121"}.items():
        assert rows_of(parse(text, type)) == [row]
    assert parse(standard + protein).type == "morphology"


@pytest.mark.parametrize("format_name", ["fasta", "phylip", "nexus"])
@pytest.mark.parametrize(
    ("rows", "type"),
    [(["MKILE", "ACGTA"], "protein"), (["0101", "0121", "????"], "morphology")],
)
def test_data_sets_share_a_type(rows, type, format_name):
    datasets = [as_alignment(dict.fromkeys("abc", row), type=type) for row in rows]
    text = b"".join(format_alignment(each, format_name) for each in datasets)
    for read, written in zip(parse_alignments(text), datasets, strict=True):
        assert_same(read, written)


@settings(max_examples=150)
@given(st.data(), st.integers(1, 5), st.integers(12, 40), st.integers(11, 30), st.booleans())
def test_phylip_layouts(data, n_taxa, n_sites, width, interleaved):
    signs = data.draw(st.sampled_from([ACIDS + "-", "01?", [*"0123-", "{01}", "{23}"]]))
    style = data.draw(st.sampled_from(["{:10}", "{} ", "{}\t", "{}  "]))
    word = st.from_regex(r"[A-Z][A-Za-z0-9_]{0,9}", fullmatch=True)
    names = data.draw(st.lists(word, min_size=n_taxa, max_size=n_taxa, unique=True))
    rng = random.Random(data.draw(st.integers(0, 1000)))
    rows = [[*signs[-8:], *rng.choices(signs, k=n_sites)][:n_sites] for _ in names]
    lines = [
        [
            style.format(name) * (not start) + "".join(row[start : start + width])
            for start in range(0, n_sites, width)
        ]
        for name, row in zip(names, rows, strict=True)
    ]
    blocks = zip(*lines, strict=True) if interleaved else lines
    text = f"{n_taxa} {n_sites}\n" + "\n\n".join(map("\n".join, blocks))
    assert parse(text).to_dict() == dict(zip(names, map("".join, rows), strict=True))


@settings(max_examples=80)
@given(alignments())
def test_round_trips(alignment):
    for format_name in FORMATS:
        read = parse(text_of(alignment, format_name), alignment.type)
        if format_name == "patterns":
            assert np.array_equal(read.patterns.states, alignment.patterns.states)
            assert np.array_equal(read.patterns.weights, alignment.patterns.weights)
        else:
            assert_same(read, alignment)
    assert_same(parse(text_of(alignment, "nexus")), alignment)
    assert_same(as_alignment(alignment.to_dict(), type=alignment.type), alignment)
    assert_same(as_alignment(alignment.to_biopython()), alignment)
    assert_same(as_alignment(alignment.to_dendropy()), alignment)
    codes = alignment.to_numpy()
    again = Alignment.from_numpy(codes, alignment.taxa, alignment.alphabet.states)
    assert again.type == alignment.type
    assert np.array_equal(again.to_numpy(), codes)


@settings(max_examples=150)
@given(alignments(), st.sampled_from(FORMATS), st.data())
def test_damaged_files_are_read_or_refused(alignment, format_name, data):
    text = text_of(alignment, format_name)
    at = data.draw(st.integers(0, len(text)))
    damage = data.draw(st.text(" \n019.,~{}()EWé", max_size=3))
    text = text[:at] + damage + text[at + data.draw(st.integers(0, 3)) :]
    with contextlib.suppress(InputError):
        assert list(parse_alignments(text.encode(), data.draw(st.sampled_from([None, *SIGNS]))))


def test_an_arrays_alphabet_sets_its_type():
    codes = np.array([[0, 1, -1]])
    assert Alignment.from_numpy(codes, "a", sorted(ACIDS)).to_dict() == {"a": "AC-"}
    assert Alignment.from_numpy(codes, "a", ACIDS[::-1]).alphabet == PROTEIN
    assert Alignment.from_numpy(codes, "a", "10").to_dict() == {"a": "10?"}
    assert Alignment.from_numpy(codes, "a", "0123").alphabet.n_states == 4
    assert parse(fasta("02{01}-")).to_numpy("3210-").tolist() == [[3, 1, -1, 4]]


SAMPLES = {
    "protein": drawn([*ACIDS, *"BZX-?"]),
    "binary": drawn("01?-"),
    "morphology": drawn("01234?-"),
    "polymorphic": drawn([*"0123?", "{01}", "{123}"]),
    "with J": drawn(ACIDS + "J"),
}


def sample(kind):
    return as_alignment(dict(zip(["one", "two", "three", "four"], SAMPLES[kind], strict=True)))


@pytest.mark.parametrize("kind", ["protein", "binary", "morphology"])
@pytest.mark.parametrize("format_name", ["fasta", "phylip", "nexus"])
def test_biopython_reads_what_is_written(kind, format_name):
    file = io.StringIO(text_of(sample(kind), format_name))
    if format_name == "nexus" and kind != "protein":  # AlignIO cannot hold such a matrix
        assert [str(row) for row in Nexus.Nexus(file).matrix.values()] == SAMPLES[kind]
        return
    theirs = AlignIO.read(file, format_name)
    assert [str(record.seq) for record in theirs] == SAMPLES[kind]
    assert_same(as_alignment(theirs), sample(kind))


@pytest.mark.parametrize(
    "format_name",
    ["clustal", "stockholm", "nexus", "phylip", "phylip-relaxed", "phylip-sequential"],
)
def test_what_biopython_writes_is_read(format_name):
    ours = as_alignment(dict(zip("abcd", drawn(ACIDS + "-", 130), strict=True)))
    assert_same(parse(format(ours.to_biopython(), format_name)), ours)


@pytest.mark.parametrize("kind", SAMPLES)
def test_dendropy_agrees(kind):
    ours = sample(kind)
    theirs = dendropy.DataSet.get(data=text_of(ours, "nexus"), schema="nexus").char_matrices[0]
    assert_same(as_alignment(theirs), ours)
    assert_same(parse(ours.to_dendropy().as_string("nexus")), ours)


@pytest.mark.parametrize(
    ("kind", "format_name"),
    [(kind, name) for kind in list(SAMPLES)[:3] for name in FORMATS[:3]]
    + [("polymorphic", "nexus")],
)
def test_iqtree_reads_what_is_written(kind, format_name, here):
    write_alignment(sample(kind), "data", format_name)
    said = peer("iqtree2", "-s", "data", "--out-aln", "copy.phy")
    assert "4 sequences with 60 columns" in said
    known = sample(kind).to_numpy()  # IQ-TREE's copy does not keep every set of states
    assert np.array_equal(read_alignment("copy.phy").to_numpy(), known)


EXAMPLES = [
    (path, layout)
    for pattern, layout in {
        "paml/**/mtCDNApri.aa*": "phylip-relaxed",
        "phylip/**/prot.data*": "phylip",
        "phyml/**/proteic*": "phylip",
        "mrbayes/**/avian_ovomucoids.nex*": "nexus",
    }.items()
    for path in Path("/usr/share/doc").glob(pattern)
    if path.suffix != ".gz"
]


@pytest.mark.parametrize(("path", "layout"), EXAMPLES, ids=lambda x: getattr(x, "name", ""))
def test_debians_proteins(path, layout):
    assert_same(read_alignment(path), as_alignment(AlignIO.read(path, layout)))
