"""The models by name, and the options that each takes. It imports none, so asking is quick."""

import importlib
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from bcaller.errors import InputError

if TYPE_CHECKING:
    from bcaller.models.interface import Model

MAX_GENOTYPED_PLOIDY, MAX_PLOIDY = 12, 1000
# What a run may ask of a model, as a message names it.
OPTIONS = {
    "alleles": "--alleles",
    "callable": "--callable",
    "coverage": "--coverage",
    "gvcf": "--gvcf",
    "haploid_regions": "--haploid-regions",
    "joint": "several samples",
    "merge_nearby": "--merge-nearby",
    "min_probability": "--min-probability",
    "min_theta": "--min-theta",
    "normal": "--normal",
    "pileup": "a VCF of pileups",
    "sex": "a sex",
    "spectra": "mutation spectra",
}
_EXCLUSIVE = (
    ("alleles", "gvcf"),
    ("alleles", "callable"),
    ("alleles", "merge_nearby"),
)


class Entry(NamedTuple):
    place: str  # module:class
    ploidies: range
    options: frozenset[str]


_SITES = frozenset({"alleles", "callable", "haploid_regions", "joint", "sex"})
# The first entry of a name that fits the ploidy is taken.
_MODELS = {
    "genotype": (
        Entry(
            "genotype.model:GenotypeModel",
            range(1, MAX_GENOTYPED_PLOIDY + 1),
            _SITES | {"gvcf", "merge_nearby"},
        ),
        Entry("fraction.model:PoolModel", range(1, MAX_PLOIDY + 1), _SITES | {"min_probability"}),
    ),
    "beta": (
        Entry(
            "beta.model:BetaModel",
            range(2, 3),
            frozenset({"callable", "coverage", "min_theta", "pileup"}),
        ),
    ),
    "low-frequency": (
        Entry(
            "fraction.model:FractionModel",
            range(1, 3),
            _SITES | {"merge_nearby", "min_probability", "normal", "spectra"},
        ),
    ),
}
MODEL_NAMES = tuple(_MODELS)
DEFAULT_MODEL = MODEL_NAMES[0]


def choose(name: str, ploidy: int, options: Collection[str] = ()) -> Entry:
    """The model for these options, or a refusal that names one which takes them."""
    if name not in _MODELS:
        raise InputError(f"--model {name}", "is no model", f"give one of {', '.join(_MODELS)}")
    entry = next((each for each in _MODELS[name] if ploidy in each.ploidies), None)
    if entry is None:
        remedy = f"the default model takes from 1 to {MAX_PLOIDY}"
        raise InputError(f"--model {name} and --ploidy {ploidy}", "exclude each other", remedy)
    subject = f"--model {name}" if entry is _MODELS[name][0] else f"--ploidy {ploidy}"
    for option in sorted(set(options) - entry.options):
        other = next(each for each, (first, *_) in _MODELS.items() if option in first.options)
        remedy = f"--ploidy {MAX_GENOTYPED_PLOIDY} or less" if other == name else f"--model {other}"
        raise InputError(f"{subject} and {OPTIONS[option]}", "exclude each other", f"use {remedy}")
    for one, another in _EXCLUSIVE:
        if one in options and another in options:
            raise InputError(
                f"{OPTIONS[one]} and {OPTIONS[another]}", "exclude each other", "make two runs"
            )
    return entry


def load_model(name: str, ploidy: int, options: Collection[str] = ()) -> "Model":
    module, _, kind = choose(name, ploidy, options).place.partition(":")
    return getattr(importlib.import_module(f"bcaller.models.{module}"), kind)(name, ploidy)
