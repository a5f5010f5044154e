"""The options of the tools that read a sample."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, read_bed, select_regions
from bcaller.formats.io.remote import Location
from bcaller.models.catalogue import DEFAULT_MODEL
from bcaller.pileup.filters import ReadFilters

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior


@dataclass(frozen=True)
class Job:
    """The fields are named as the options are."""

    fasta: Path
    output: Path
    regions: tuple[str, ...] = ()
    bed: Path | None = None
    threads: int = 1
    prior: Location | None = None
    alleles: Path | None = None
    model: str = DEFAULT_MODEL
    profile: Path | None = None
    sample: str | None = None
    min_mapping_quality: int | None = None
    keep_duplicates: bool | None = None
    default_base_quality: int | None = None
    primers: Path | None = None
    _: KW_ONLY
    targets: Path | None = None
    ploidy: int = 2

    @property
    def inputs(self) -> list[Location | None]:
        files = self.fasta, self.bed, self.alleles, self.profile, self.primers, self.targets
        return [self.prior, *files]

    @property
    def given_filters(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in vars(ReadFilters())}
        return {name: value for name, value in values.items() if value is not None}

    def chosen_regions(self, reference: Reference) -> Regions | None:
        return select_regions(reference, self.regions, self.bed)

    def target_regions(self, reference: Reference) -> Regions | None:
        """What the library was made to cover, as far as the options tell."""
        return read_bed(self.targets, reference) if self.targets else self.chosen_regions(reference)

    def open_prior(self, reference: Reference) -> "Prior | None":
        if self.prior is None:
            return None
        from bcaller.prior.schema import Prior  # h5py takes a while to import

        return Prior(self.prior, reference)
