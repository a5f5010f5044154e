"""Imports point one way: cli, then a tool's package, then formats, then the shared modules."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest

from bcaller.cli.main import LEARN_LIBRARIES

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "bcaller"
MODULES = sorted(PACKAGE.rglob("*.py"))
TOOL_PACKAGES = {path.parent.name for path in PACKAGE.glob("*/__init__.py")} - {"cli", "formats"}

# Any tool may read another's output through its schema. These are the other links.
ALLOWED = {
    "call": ("count",),  # given reads, it counts them in memory
    "genes": ("boosting",),
    "pipeline": ("call.reach",),
    "prior": ("boosting",),
    "tumor": ("count.alignments", "count.sample", "prior.build"),
}
LEARNERS = ("boosters", "boosting", "context", "genes", "prior.learned", "tumor")


def imported(path):
    """Every dotted name that a file imports, at any depth."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: write this import in full"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts)


def is_within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def layer(name):
    top = name.split(".")[0]
    return 2 if top in TOOL_PACKAGES else {"__main__": 3, "cli": 3, "formats": 1}.get(top, 0)


def may_import(importer, target):
    if layer(importer) != 2 or layer(target) != 2:
        return layer(target) <= layer(importer)
    tool = importer.split(".")[0]
    reachable = (tool, *ALLOWED.get(tool, ()), *(f"{other}.schema" for other in TOOL_PACKAGES))
    return is_within(target, reachable)


def test_imports_point_one_way():
    wrong = []
    for path in MODULES:
        module = module_name(path)
        ours = (name[8:] for name in imported(path) if name.startswith("bcaller."))
        wrong += [f"{module} imports {name}" for name in ours if not may_import(module, name)]
    assert wrong == []


@pytest.mark.parametrize(
    ("importer", "target"),
    [
        ("formats.regions", "prior.schema.Prior"),
        ("prior.build", "cli.options"),
        ("errors", "formats.reference"),
        ("pipeline.shards", "prior.build.build_prior"),
    ],
)
def test_the_rule_forbids(importer, target):
    assert not may_import(importer, target)


def test_every_library_is_declared_and_only_learners_import_the_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    core, extra = (
        {re.match(r"\w+", line)[0] for line in lines}
        for lines in (project["dependencies"], project["optional-dependencies"]["learn"])
    )
    assert extra == set(LEARN_LIBRARIES)
    # llvmlite is numba's own back end, and comes with it.
    always = core | sys.stdlib_module_names | {"bcaller", "llvmlite"}
    wrong = [
        f"{module_name(path)} imports {name}"
        for path in MODULES
        for name in imported(path)
        if not is_within(name, always | extra if is_within(module_name(path), LEARNERS) else always)
    ]
    assert wrong == []
