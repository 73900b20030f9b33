"""NEXUS matrices in every layout, and the commands that say what to analyse."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phyloboot import InputError
from phyloboot.io.alignments import parse_alignments
from phyloboot.trees.tree import quote

# No two columns are alike, so a row tells which sites are left.
ROWS = {"a": "ACGTRYKMSW", "b-1": "AAAAAAAAA-", "c d": "ACNTACGTAC", "e": "CCCCCCCCCC"}


def parse(text):
    (alignment,) = parse_alignments(text.encode())
    return alignment


def nexus(matrix, settings="", size="ntax=2 nchar=4", after=""):
    return (
        f"#NEXUS\nbegin data; dimensions {size}; format {settings};\nmatrix\n{matrix}\n;end;{after}"
    )


def after_rows(block, commands):
    matrix = "\n".join(f"{quote(name)} {row}" for name, row in ROWS.items())
    return parse(nexus(matrix, "", "ntax=4 nchar=10", f"\nbegin {block}; {commands} end;"))


@settings(max_examples=300)
@given(st.data(), st.integers(1, 5), st.integers(1, 40), st.integers(1, 30), st.booleans())
def test_layouts(data, n_taxa, n_sites, width, interleaved):
    word = st.from_regex(r"[A-Za-z0-9_.(;' -]{0,8}[a-z]", fullmatch=True)
    names = data.draw(st.lists(word, min_size=n_taxa, max_size=n_taxa, unique=True))
    rows = [data.draw(st.text("ACGTN-?R", min_size=n_sites, max_size=n_sites)) for _ in names]
    r = data.draw(st.sampled_from(["R", "{AG}", "(A G)", "{g,a}", "[it's; [a]]R", " R "]))
    lines = [
        [
            f"{quote(name)} " * (interleaved or not start) + row[start:][:width].replace("R", r)
            for start in range(0, n_sites, width)
        ]
        for name, row in zip(names, rows, strict=True)
    ]
    matrix = "\n".join(map("\n".join, zip(*lines, strict=True) if interleaved else lines))
    text = nexus(matrix, "interleave" * interleaved, f"ntax={n_taxa} nchar={n_sites}")
    assert parse(text).to_dict() == dict(zip(names, rows, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        nexus("one ACGT two ACRN"),
        nexus("one AC\ntwo AC\none GT\ntwo RN"),
        nexus("one AC\ntwo AC\nONE GT\nTwo RN", "interleave"),
        nexus("one AC\ntwo AC\n\nGT\nRN", "interleave"),
        nexus("one AC\nGT\ntwo AC\nRN", "interleave"),
        nexus("one ACGT\ntwo ::zN", 'matchchar=: equate="Z={AG} E=T"'),
        nexus('"one" ACGT\n"two" AC{AG}{A-}', "gap = - missing = ?"),
        nexus("one ACGT\ntwo ACRN").replace("\n;end;", "\nend;"),
        "begin taxa; taxlabels one two; end; "
        + nexus("AC\nAC\nGT\nRN", "labels=no interleave", "nchar=4"),
        "#NEXUS begin taxa; title x; dimensions ntax=3; taxlabels p q r; end; begin taxa; "
        "title 'y z'; dimensions ntax=2; taxlabels one two; end; begin taxa; dimensions ntax=1; "
        "end; begin characters; link taxa = y_z; dimensions nchar=4; format nolabels; "
        "matrix ACGT ACRN; end; begin distances; matrix one 0 two 1 0; end; [never closed",
    ],
)
def test_dialects(text):
    assert parse(text).to_dict() == {"one": "ACGT", "two": "ACRN"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (nexus("Birch ACGT\nBirch ACGT"), "Duplicate names.*'Birch'"),
        (nexus("Birch AC\nBirch AC\nBirch GT\nBirch GT", "interleave"), "Duplicate.*'Birch'"),
        (nexus("Alder ACG\nBirch ACGT"), r"'Alder' \(line 4\) has 3 sites"),
        (nexus("Alder ACGT\nBirch ACGTA"), r"'Birch' \(line 5\) has 5 sites"),
        (nexus("Alder AC\nG\nBirch AC\nGT"), "'Alder'.* has 3 sites"),
        (nexus("Alder AC\nBirch AC\nAlder GT\nBirch G"), "'Birch'.* has 3 sites"),
        (nexus("Alder AC\nBirch AC\nAlder GT\nBrich GT", "interleave"), "'Birch'.* has 2 sites"),
        (nexus("Alder tall ACGT\nBirch ACGT"), "'Alder'.*name with blanks"),
        (nexus("Alder ACGT\nBirch ACGT\nCedar ACGT"), "NTAX=2, but its matrix has 3"),
        (nexus("Alder ACGT"), "NTAX=2, but its matrix has 1"),
        (nexus("Alder ACGT\nBirch AC!T"), "'Birch' has '!' at site 3"),
        (nexus("Alder AC.T\nBirch ACGT"), "'Alder' has '.' at site 3"),
        (nexus("Alder 01{01}?\nBirch 0110", "datatype=dna"), "discrete"),
        (nexus("Alder 0101\nBirch 0110", "datatype=continuous"), "continuous"),
        (nexus("ACGT\nACGT", "nolabels"), "TAXLABELS"),
        (nexus("x AC\ny AC", "transpose"), "TRANSPOSE"),
        (nexus("Alder ACGT\nBirch ACGT", size="ntax=2"), "NCHAR"),
        (nexus("Alder ACGT\nBirch ACGT").replace(";\nmatrix", "\nmatrix"), "ends with ';'"),
    ],
)
def test_faults_are_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


@pytest.mark.parametrize(
    ("block", "commands", "left_out"),
    [
        ("assumptions", "EXSET * UNTITLED = 1 - 3 10;", {1, 2, 3, 10}),
        ("assumptions", "exset *'my set' (CHARACTERS = 'x y') = 2-.\\3;", {2, 5, 8}),
        ("assumptions", "exset * x (vector) = 01000 00001;", {2, 10}),
        ("assumptions", "exset * x = 1; exset * y = 2; exset z = 3;", {2}),
        ("assumptions", "exset x = 1-4; wtset w = 2: 1; wtset * one = 1: all;", set()),
        ("assumptions", "exset * x = 1-2; wtset * w = 0: 1-2, 1: 3-.;", {1, 2}),
        ("assumptions", "wtset * w (vector) = 1111111111;", set()),
        ("paup", "exset x = 1-4; assume exset=x; include 2;", {1, 3, 4}),
        ("paup", "charset a-b = 1-2; charset c = A-B 7; charset bad = f: 1; exclude c;", {1, 2, 7}),
        ("paup", "exclude 1; exclude 2 / only;", {2}),
        ("paup", "include 1-8/only;", {9, 10}),
        ("paup", "exclude all; inc 3-.; [exclude 5;]", {1, 2}),
        ("paup", "exclude gapped;", {10}),
        ("paup", "exclude missambig;", {3, 5, 6, 7, 8, 9, 10}),
        ("paup", "codonposset * c = N:, 1: 1-.\\3, 2: 2-.\\3, 3: 3-.\\3; excl pos3;", {3, 6, 9}),
        ("mrbayes", "exclude 1-5; include all;", set()),
        ("mrbayes", "charset third = 3 - . \\ 3; exclude third, 1;", {1, 3, 6, 9}),
        ("mesquite", "exclude 1;", set()),
    ],
)
def test_sites_that_are_left_out(block, commands, left_out):
    alignment = after_rows(block, commands)
    kept = [base for site, base in enumerate(ROWS["a"], 1) if site not in left_out]
    assert alignment.to_dict()["a"] == "".join(kept)
    assert [f" {len(left_out)} of its 10 sites" in note for note in alignment.notes] == (
        [True] if left_out else []
    )


@pytest.mark.parametrize(
    ("commands", "kept"),
    [
        ("delete b-1 C_d;", "a,e"),
        ("delete 2-.; restore 'c d';", "a,c d"),
        ("taxset out = a e; delete out /prune; undelete 1;", "a,b-1,c d"),
        ("delete a; undelete 1-2 /only;", "a,b-1"),
        ("delete all; restore all;", "a,b-1,c d,e"),
    ],
)
def test_taxa_that_are_left_out(commands, kept):
    assert after_rows("paup", commands).to_dict() == {name: ROWS[name] for name in kept.split(",")}


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        ("exclude 5-11;", "EXCLUDE on line 9: there is no site 11"),
        ("exclude introns;", "no site or set is called 'introns'"),
        ("charset x = 4-2; exclude x;", "in the set 'x'.*upwards"),
        ("delete Elm;", "no taxon or set is called 'Elm'"),
        ("exset * x vector = 01;", "10 zeros and ones"),
        ("exclude all;", "every site"),
        ("delete all;", "every taxon"),
        ("wtset * w = 2: 1-3, 1: 4-10;", "WTSET"),
        ("wtset * w vector = 1 1 1 1 1 1 1 1 1 0.5;", "WTSET"),
        ("wtset w = 2: 1-3; assume wtset=w;", "WTSET"),
    ],
)
def test_commands_that_cannot_be_followed(commands, cause):
    with pytest.raises(InputError, match=cause):
        after_rows("paup", commands)


@pytest.mark.parametrize("commands", ["exclude uninf;", "weights 2: 1-3;"])
def test_commands_for_parsimony_change_nothing_and_say_so(commands):
    alignment = after_rows("paup", commands)
    assert (alignment.to_dict(), len(alignment.notes)) == (ROWS, 1)


def test_commands_go_to_their_own_matrix_and_count_as_the_file_does():
    text = """#NEXUS begin taxa; dimensions ntax=3; taxlabels x y z; end;
    begin characters; title one; dimensions nchar=4; eliminate 1; matrix z ACGT y ACGT x ACGT; end;
    begin characters; title two; dimensions nchar=3; matrix x ACG y ACG z ACG; end;
    begin assumptions; exset * e (characters = one) = 2; end;
    begin paup; exclude 3; delete 1; end;"""
    assert [each.to_dict() for each in parse_alignments(text.encode())] == [
        {"z": "GT", "y": "GT"},
        {"y": "AC", "z": "AC"},
    ]
