"""Stored kernels are never stale, and the message about them is true."""

import ast
import logging
import os
import shutil
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

from bcaller.native import jit

PACKAGE = Path(jit.__file__).parents[1]


@pytest.mark.parametrize(
    "line",
    [
        "import bcaller.formats.bam.records",
        "import os, bcaller.formats.bam.records as bam",
        "from bcaller.formats.bam import records as bam",
        "from bcaller.formats.bam import index as finding, records",
        "from bcaller.formats.bam import (\n    index,  # (bins)\n    records as bam,\n)",
        "from bcaller.formats.bam import index, \\\n    records",
        "from bcaller.formats.bam.records import (\n    RECORD,\n)",
        "from bcaller.formats.bam.records import *",
        "if True:\n    from bcaller.formats.bam import records",
        "from ..formats.bam import records",
        "from ..formats.bam.records import RECORD",
    ],
)
def test_each_form_of_import_is_followed(line):
    names = jit.imported_names(line, "bcaller.count")
    assert {"bcaller", "bcaller.formats", "bcaller.formats.bam.records"} <= names


def test_the_package_s_imports_are_those_that_python_parses():
    modules = jit._modules()
    for name, path in modules.items():
        text, parsed = Path(path).read_text(), set()
        package = name if path.endswith("__init__.py") else name.rpartition(".")[0]
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                parsed |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                parsed |= {origin, *(f"{origin}.{alias.name}" for alias in node.names)}
        assert parsed & modules.keys() <= jit.imported_names(text, package), name


def test_an_edit_behind_an_alias_recompiles(tmp_path):
    package = tmp_path / "bcaller"
    (package / "native").mkdir(parents=True)
    for name in ("__init__.py", "native/__init__.py", "native/jit.py", "stopping.py"):
        shutil.copy(PACKAGE / name, package / name)
    (package / "user.py").write_text(
        "from bcaller import sizes as other\nfrom bcaller.native import jit\n"
        "@jit.kernel\ndef size(): return other.SIZE\n"
    )
    script = (
        "import logging; logging.basicConfig(level=20); import bcaller.user as u; exit(u.size())"
    )
    found = []
    for size in (3, 3, 4):
        (package / "sizes.py").write_text(f"SIZE = {size}\n")
        done = subprocess.run(
            [sys.executable, "-B", "-c", script], cwd=tmp_path, env={}, capture_output=True
        )
        found.append((done.returncode, b"compiling" in done.stderr))
    assert found == [(3, True), (3, False), (4, True)]


@pytest.fixture
def compile_anew(tmp_path, monkeypatch, caplog):
    """With no usual folder to write to, run a kernel as a new process would. Gives the log."""
    (tmp_path / "file").touch()
    monkeypatch.setattr(jit, "_folders", lambda: [tmp_path / "file" / "kernels"])
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    caplog.set_level(logging.INFO, "bcaller")

    def seven():
        return 7

    def run():
        jit._announce_compilation.cache_clear()
        caplog.clear()
        assert jit.kernel(seven)() == 7
        return caplog.text

    return run


def test_a_read_only_home_falls_back_on_a_private_folder(compile_anew):
    assert "later runs skip this" in compile_anew()
    assert compile_anew() == ""


def test_a_folder_open_to_others_is_not_used_and_nothing_is_promised(compile_anew, tmp_path):
    compile_anew()
    (tmp_path / f"bcaller-kernels-{os.getuid()}").chmod(0o777)
    said = compile_anew()
    assert "every run compiles; set NUMBA_CACHE_DIR" in said
    assert "later runs" not in said
