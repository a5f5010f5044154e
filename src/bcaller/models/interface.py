"""What the drivers ask of a model, and what they give it.

A model is a prior over how much of each haplotype each sample has. A new one is a subclass of each
of `Model` and `Calls`, and an entry in `models.catalogue`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from bcaller.evidence.profile import Profile
from bcaller.evidence.schema import Evidence, Needs
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.sites import Sites
from bcaller.haplotypes.candidates import Wanted
from bcaller.models.ploidy import Ploidy
from bcaller.native.jit import Array
from bcaller.pileup.tallies import PackedTallies, Tallies

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior

# From a contig's tallies: the positions that a model will test, and the alleles to realign for.
Screen = Callable[[int, Tallies], tuple[Array, Wanted]]


class Source(Protocol):
    """One sample's counts, or its reads, counted as needed."""

    profile: Profile
    outcomes: dict[str, int]  # of the reads counted in this run
    contigs: list[int]  # it has no evidence on any other

    def evidence(self, regions: Regions, owned: Regions, requested: Array | None) -> Evidence:
        """All that begins in `regions`, on one contig. Reads in `owned` add to `outcomes`."""


class Normal(NamedTuple):
    source: Source
    covered: Regions


@dataclass(frozen=True)
class Settings:
    """The options that models read, named as on the command line."""

    prior_level: str
    variants_only: bool
    coverage: float | None
    min_theta: float
    min_probability: float


@dataclass(frozen=True)
class Cohort:
    """The samples of a run, often just one, and what they are called against."""

    reference: Reference
    prior: "Prior | None"
    settings: Settings
    sources: Sequence[Source]
    ploidies: Sequence[Ploidy]
    normals: Sequence[Normal] = ()
    copies_haplotypes: bool = False  # of the prior's panel


class Asked(NamedTuple):
    """Sites to call every sample at."""

    sites: Sites
    alleles: Array  # theirs, and any others that bear on them
    discovered: bool  # listed from the samples, and not by a user: not all need a record


class Calls(ABC):
    """A model's work on `owned`, regions of one contig, with the evidence around them."""

    span: Span  # where it has evidence
    extent: Span  # and where asked alleles may bear on that

    def __init__(self, cohort: Cohort, owned: Regions) -> None:
        self.cohort, self.owned, self.contig = cohort, owned, owned.contigs[0]

    @abstractmethod
    def call(self, asked: Asked | None) -> None:
        """Read the evidence. All but `plausible_sites` need this first."""

    @abstractmethod
    def lines(self, regions: Regions) -> Text:
        """The records whose POS is in `regions`, which lie in or just around `owned`."""

    @abstractmethod
    def blocks(self) -> Array:
        """The first sample's."""

    @abstractmethod
    def describe(self, position: int) -> Iterator[str]:
        """Lines on the alleles at a position of the first sample."""

    @abstractmethod
    def why_no_record(self, position: int) -> str:
        """For a covered position."""

    # These serve options that not every model takes, as `models.catalogue` has checked.

    def plausible_sites(self, in_flanks: bool) -> Sites:
        """The alleles that any sample, taken alone, may have."""
        raise NotImplementedError

    def gvcf_lines(self) -> bytes:
        raise NotImplementedError


class Model(ABC):
    needs: Needs
    imputes = False  # whether it copies a prior's haplotypes

    def __init__(self, name: str, ploidy: int) -> None:
        self.name, self.ploidy = name, ploidy

    @abstractmethod
    def fields(self) -> list[str]:
        """The header lines that define its filters and fields."""

    @abstractmethod
    def calls(self, cohort: Cohort, owned: Regions) -> Calls: ...

    def screen(self, reference: Reference, profile: Profile) -> Screen | None:
        return None

    def fit_noise(
        self, reference: Reference, tallies: Sequence[tuple[int, PackedTallies]]
    ) -> dict[str, Any]:
        """If it needs tallies: the profile's `low_frequency`, from some of them by contig."""
        raise NotImplementedError

    def uncovered_lines(self, cohort: Cohort, regions: Regions) -> bytes:
        """The gVCF of contigs that have no evidence."""
        raise NotImplementedError

    def call_pileups(
        self, path: Path, cohort: Cohort, regions: Regions | None
    ) -> tuple[str, Iterator[Text]]:
        """The sample and the records of a VCF of pileups. The cohort has no sources."""
        raise NotImplementedError
