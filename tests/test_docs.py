"""The commands of the README and the tutorial work as they are written."""

import importlib
import json
import os
import re
import subprocess

import pytest
from nextflow_runs import ROOT, SEARCHED, records, tool, write_sheet

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# `make test` is what is running. Nothing may be installed from here: .venv is the checkout's own,
# and pip would point its scripts at the test's folder.
INSTALLED = "-o install -o .venv/bin/nextflow -o .venv/compiled-demo"
MAKE = f'make() {{ command make {INSTALLED} $([ "$1" = test ] && echo --dry-run) "$@"; }}'


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def shell(folder, script):
    environment = os.environ | {"PATH": SEARCHED, "NXF_ANSI_LOG": "false"}
    words = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_and_the_library_s_example(tmp_path, monkeypatch):
    shell(tmp_path, blocks("docs/tutorial.md", "sh"))
    plain, informed = (
        json.loads((tmp_path / name / "summary.json").read_text())["snp"]
        for name in ("plain", "informed")
    )
    assert 2 * (informed["fp"] + informed["fn"]) < plain["fp"] + plain["fn"]
    assert "sample1" in (tmp_path / "report.html").read_text()
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/library.md", "python"))
    assert records(tmp_path / "calls.vcf.gz") == records(tmp_path / "informed.vcf.gz")


def test_the_readme(tmp_path):
    for each in ROOT.iterdir():
        if each.name not in ("demo", "work", "results") and not each.name.startswith(".nextflow"):
            (tmp_path / each.name).symlink_to(each)
    tool("simulate", "-o", tmp_path / "made", "--contigs", 1, "--length", 5000)
    names = {
        "reference.fa": "ref.fa",
        "sample1.bam": "reads.bam",
        "population.vcf.gz": "panel.vcf.gz",
    }
    for made, name in names.items():
        for path in (tmp_path / "made").glob(f"{made}*"):
            path.rename(tmp_path / path.name.replace(made, name))
    write_sheet(tmp_path / "samples.csv", ["one", "reads.bam"], columns=["sample", "reads"])
    printed = shell(tmp_path, f"{MAKE}\n{blocks('README.md', 'sh')}")
    for ending in (".vcf.gz", "report.html"):
        assert os.path.isfile(re.search(rf"/\S+{re.escape(ending)}$", printed, re.MULTILINE)[0])  # noqa: PTH113
    assert records(tmp_path / "results" / "one" / "one.vcf.gz")
    assert records(tmp_path / "calls.vcf.gz")


def test_the_listed_functions_exist():
    rows = re.findall(
        r"^\| `(bcaller\.[\w.]+)` \|(.*)", (ROOT / "docs/library.md").read_text(), re.MULTILINE
    )
    assert rows
    for module, names in rows:
        assert set(re.findall(r"`(\w+)`", names)) <= set(dir(importlib.import_module(module)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert section in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]
