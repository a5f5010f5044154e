"""Run the real Nextflow on this checkout, and read what it made."""

import csv
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from bcaller.cli.main import main

AWKWARD = "-é 'a' \"b\" $(touch INJECTED) `touch INJECTED` $HOME <script>*[1]"
ROOT = Path(__file__).parents[1]
TOOLS = Path(sys.executable).parent
SEARCHED = os.pathsep.join([str(TOOLS), str(ROOT / ".venv" / "bin"), os.environ["PATH"]])
# How Nextflow 26 reads scripts and parameters.
STRICT = {"NXF_SYNTAX_PARSER": "v2", "NXF_DISABLE_PARAMS_TYPE_DETECTION": "true"}


class Run(NamedTuple):
    status: int
    output: str
    tasks: list[str]  # those that ran, as "PROCESS (tag)"; cached ones are left out


def nextflow(folder, *arguments, **environment):
    program = os.environ.get("BCALLER_NEXTFLOW") or shutil.which("nextflow", path=SEARCHED)
    assert program, "there is no nextflow; run `make install`"
    done = subprocess.run(
        [program, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"PATH": SEARCHED, "NXF_ANSI_LOG": "false"} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    submitted = (line.partition("Submitted process > ")[2] for line in done.stdout.splitlines())
    return Run(done.returncode, done.stdout, [name.split(":")[-1] for name in submitted if name])


def pipeline(folder, *arguments, report=False, **environment):
    """The report costs seconds, so only the tests that read it have it made."""
    skipped = [] if report else ["--skip_report"]
    return nextflow(folder, "run", ROOT, *arguments, *skipped, **environment)


def figures(outdir):
    return json.loads((outdir / "report.json").read_text())


def succeeded(run):
    assert run.status == 0, run.output
    return run


def processes(run):
    return Counter(task.split(" ")[0] for task in run.tasks)


def trace(outdir):
    """A row for each task of the last run, cached ones included."""
    with (outdir / "pipeline_info" / "trace.tsv").open() as handle:
        return list(csv.DictReader(handle, delimiter="\t"))


def only_checked(run):
    """Whether a run failed before any real work."""
    return (run.status, set(processes(run)) - {"VERSIONS"}) == (1, {"CHECK_SAMPLESHEET"})


def tool(*arguments):
    assert main([*map(str, arguments)]) == 0


def write_sheet(path, *rows, columns=("sample", "reads", "truth", "confident", "sex")):
    with path.open("w", newline="") as handle:
        csv.writer(handle).writerows([columns, *rows])
    return path


def vcf_lines(path):
    """Without the lines that name a run's own command and paths."""
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    own = ("##reference=", "##bcaller_command=")
    return [re.sub(r'File=".*",', "", line) for line in lines if not line.startswith(own)]


def records(path):
    return [line for line in vcf_lines(path) if not line.startswith("#")]
