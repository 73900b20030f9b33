"""The manual's examples run, its links lead somewhere, and it names every option."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import ROOT, run

import phyloboot
from phyloboot.cli import group

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Those marked `notest` need a cluster, or would run these tests again."""
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run_in_order(page, here):
    Path("data").symlink_to(ROOT / "data")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in examples(page):
        if language == "sh":
            done = subprocess.run(
                ["bash", "-euc", code], env=os.environ | {"PATH": path}, capture_output=True
            )
            assert done.returncode == 0, done.stderr.decode()
        elif language == "python":
            exec(code, {})
        else:
            assert phyloboot.study(tomllib.loads(code) | {"datasets": 3}).cells


def test_the_readme_shows_real_output():
    (shown,) = re.findall(r"^```text\n(.*?)^```", PAGES[0].read_text(), re.M | re.S)
    assert shown in run("infer", ROOT / "data/primates.fasta", "--seed", 1).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_reference_has_every_option_and_the_readme_every_page():
    reference = (ROOT / "docs/options.md").read_text()
    for name, command in group.commands.items():
        for option in (word for each in command.params for word in each.opts if word[:2] == "--"):
            assert re.search(rf"{option}\b(?!-)", reference), (name, option)
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[2:])
