"""A sample's profile: its depth and error rates, and the JSON file that holds them."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.io.output import Inputs, staged
from bcaller.formats.vcf.writer import check_sample_name
from bcaller.native.jit import Array
from bcaller.pileup.alignments import MAX_BASE_QUALITY
from bcaller.pileup.error_model import ErrorModel, build_error_model
from bcaller.pileup.filters import ReadFilters, ReadGroup
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT
from bcaller.pileup.tallies import CELLS

FORMAT, VERSION = "bcaller-profile", 2
MAX_READ_GROUPS = 255  # with rates of their own; a read keeps its number in a byte
_SHAPES = {
    "base_errors": (MAX_BASE_QUALITY + 1,),
    "damage": (4, 4),
    "indel_errors": (MAX_UNIT + 1, MAX_COPIES + 1),
}
_REPEATS = (2, *_SHAPES["indel_errors"])
NOISE_SHAPES = {
    "cell_rates": (18, CELLS),
    "contexts": (16, 25),
    "slips": _REPEATS,
    "slip_variances": _REPEATS,
    "spreads": (2,),
    "rivals": (2, 4),
}


@dataclass(frozen=True)
class GroupRates:
    """Those of one read group, as in `Profile`."""

    name: str
    library: str
    base_errors: list[float]
    damage: list[list[float]]
    indel_errors: list[list[float]]


@dataclass(frozen=True)
class Profile:
    sample: str
    filters: ReadFilters
    reads_seen: int
    read_length: float  # the mean, in aligned bases
    mean_depth: float  # over covered bases
    duplicated_depth: float | None  # None if depth is too uneven to tell a duplication by
    artefacts: float  # how often errors repeat at a site, relative to `evidence.artefacts`
    base_errors: list[float]  # by stated quality
    damage: list[list[float]]  # further errors, by [kind of read, base read]
    indel_errors: list[list[float]]  # of a read across a repeat, by [unit length, copies]
    # The mean over the targets if any were given, or else over all that was looked at.
    target_depth: float | None = field(default=None, compare=False)
    median_depth: float | None = None  # over read bases; with `duplicated_depth`
    mapping_quality: float | None = None  # the mean, which says what is usual for its aligner
    low_frequency: dict[str, Any] | None = None  # tables of NOISE_SHAPES, for models of fractions
    read_groups: list[GroupRates] = field(default_factory=list)  # only if they differ

    def group_numbers(self) -> dict[ReadGroup, int]:
        """Each group's place in the error model, where 0 is the whole sample's."""
        groups = (ReadGroup(each.name, each.library) for each in self.read_groups)
        return {group: number for number, group in enumerate(groups, 1)}

    def error_model(self) -> ErrorModel:
        groups = (self, *self.read_groups)
        return build_error_model(
            *(np.array([getattr(each, name) for each in groups]) for name in _SHAPES)
        )

    def to_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        if self.low_frequency is None:
            del fields["low_frequency"]
        return {"format": FORMAT, "version": VERSION, **fields}

    @staticmethod
    def from_json(stored: Any, source: object) -> "Profile":
        try:
            fields: Any = dict(stored)
            if fields.pop("format") != FORMAT:
                raise ValueError
            if fields.pop("version") > VERSION:
                raise InputError(source, "was written by a newer BCaller", "upgrade BCaller")
            fields["filters"] = ReadFilters(**fields["filters"])
            fields["read_groups"] = [GroupRates(**each) for each in fields.get("read_groups", ())]
            profile = Profile(**fields)
            if not (_valid_measures(profile) and _valid_filters(profile.filters)):
                raise ValueError
            if profile.low_frequency is not None and not _valid_noise(profile.low_frequency):
                raise ValueError
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise _not_a_profile(source) from error
        check_sample_name(profile.sample, source)
        return profile


def rounded(rates: Array) -> list:  # type: ignore[type-arg]
    """Three figures: enough, and the same on every machine."""
    return np.vectorize(lambda rate: float(f"{rate:.3g}"))(rates).tolist()


def _within(values: Any, low: float, high: float, shape: tuple[int, ...] = ()) -> bool:
    """Whether these are numbers in [low, high), and whole ones if `low` is."""
    array, kinds = np.array(values), "i" if isinstance(low, int) else "if"
    fits = array.shape == shape and array.dtype.kind in kinds
    return fits and bool(((low <= array) & (array < high)).all())


def _valid_measures(profile: Profile) -> bool:
    """Kernels index and divide by these unchecked."""
    return (
        isinstance(profile.sample, str)
        and _within(profile.reads_seen, 0, np.inf)
        and _within([profile.read_length, profile.mean_depth], 0.0, np.inf, (2,))
        and (profile.duplicated_depth is None or _within(profile.duplicated_depth, 1.0, np.inf))
        and (profile.median_depth is None or _within(profile.median_depth, 1.0, np.inf))
        and (profile.mapping_quality is None or _within(profile.mapping_quality, 0.0, 256))
        and (profile.target_depth is None or _within(profile.target_depth, 0.0, np.inf))
        and _within(profile.artefacts, 1e-9, 100)
        and len(profile.read_groups) <= MAX_READ_GROUPS
        and all(isinstance(each.name + each.library, str) for each in profile.read_groups)
        and all(
            _within(getattr(rates, name), 1e-9 * (name != "damage"), 1, shape)
            for rates in (profile, *profile.read_groups)
            for name, shape in _SHAPES.items()
        )
    )


def _valid_noise(fields: dict[str, Any]) -> bool:
    return fields.keys() == NOISE_SHAPES.keys() and all(
        _within(fields[name], 1e-30, 1e9, shape) for name, shape in NOISE_SHAPES.items()
    )


def _valid_filters(filters: ReadFilters) -> bool:
    quality = filters.default_base_quality
    return (
        _within(filters.min_mapping_quality, 0, 256)
        and isinstance(filters.keep_duplicates, bool)
        and (quality is None or _within(quality, 0, MAX_BASE_QUALITY + 1))
        and all(
            _within(spans, 0, 2**31, (len(spans), 2)) and (np.diff(np.ravel(spans)) >= 0).all()
            for spans in filters.primers.values()
        )
    )


def _not_a_profile(source: object) -> InputError:
    return InputError(source, "is not a BCaller profile", "make one with `bcaller profile`")


def read_profile(path: Path) -> Profile:
    try:
        return Profile.from_json(json.loads(path.read_bytes()), path)
    except ValueError as error:
        raise _not_a_profile(path) from error


def write_profile(profile: Profile, path: Path, inputs: Inputs) -> None:
    with staged(path, inputs) as partial:
        partial.write_text(json.dumps(profile.to_json()) + "\n")
