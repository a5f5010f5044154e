"""Imports point one way, as the data flows, and only the models know a model by name."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest

from bcaller.cli.main import LEARN_LIBRARIES
from bcaller.models.catalogue import MODEL_NAMES

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "bcaller"
MODULES = sorted(PACKAGE.rglob("*.py"))
# Each may import those before it. The modules beside the packages come first.
LAYERS = ("formats", "pileup", "haplotypes", "evidence", "models", "tool", "cli")
LAYER_OF = {"native": "formats", "__main__": "cli"}  # kernels read formats, which need the compiler
TOOL_PACKAGES = {path.parent.name for path in PACKAGE.glob("*/__init__.py")} - {*LAYERS, *LAYER_OF}
MODEL_PACKAGES = [f"models.{path.parent.name}" for path in PACKAGE.glob("models/*/__init__.py")]

# Any tool may read another's output through its schema. These are the other links.
ALLOWED = {
    "call": ("count",),  # given reads, it counts them in memory
    "genes": ("boosting",),
    "prior": ("boosting",),
    "tumor": ("prior.build",),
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
    top = "tool" if top in TOOL_PACKAGES else LAYER_OF.get(top, top)
    return LAYERS.index(top) if top in LAYERS else -1


def may_import(importer, target):
    own, tool = importer.split(".")[0], LAYERS.index("tool")
    if own != "models" and is_within(target, MODEL_PACKAGES):
        return False
    if is_within(target, [f"{other}.schema" for other in TOOL_PACKAGES]):
        return layer(importer) >= LAYERS.index("models")
    if layer(importer) == layer(target) == tool:
        return is_within(target, (own, *ALLOWED.get(own, ())))
    return layer(target) <= layer(importer)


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
        ("call.run", "models.genotype.model"),
        ("models.fraction.normals", "call.sources"),
        ("haplotypes.loci", "evidence.schema"),
        ("errors", "formats.reference"),
        ("pipeline.shards", "prior.build.build_prior"),
    ],
)
def test_the_rule_forbids(importer, target):
    assert not may_import(importer, target)


def test_nothing_outside_the_models_compares_with_a_model_s_name():
    def is_name(node):
        return isinstance(node, ast.Constant) and node.value in MODEL_NAMES

    wrong = [
        f"{module_name(path)}:{node.lineno}"
        for path in MODULES
        if not is_within(module_name(path), ["models"])
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare) and any(map(is_name, ast.walk(node)))
    ]
    scripts = [ROOT / "main.nf", *(ROOT / "modules").rglob("*.nf")]
    wrong += [
        path.name
        for path in scripts
        if re.search("|".join(f"'{name}'" for name in MODEL_NAMES), path.read_text())
    ]
    assert wrong == []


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
