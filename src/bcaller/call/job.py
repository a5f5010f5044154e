"""The options of `call`, `alleles` and `explain`."""

from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path

from bcaller.count.job import Job
from bcaller.formats.io.remote import Location
from bcaller.models.catalogue import OPTIONS, load_model
from bcaller.models.interface import Model, Settings


@dataclass(frozen=True)
class CallJob(Job):
    prior_level: str = "haplotypes"
    sex: tuple[str, ...] = ()
    par: Path | None = None
    haploid_regions: Path | None = None
    gvcf: Path | None = None
    callable: Path | None = None
    callable_depth: int = 5
    variants_only: bool = False
    coverage: float | None = None
    min_theta: float = 0.005
    normal: tuple[Location, ...] = ()
    min_probability: float = 0.9
    _: KW_ONLY
    merge_nearby: int | None = None
    command: tuple[str, ...] = ()  # for the header

    @property
    def inputs(self) -> list[Location | None]:
        return [*super().inputs, self.par, self.haploid_regions, *self.normal]

    @property
    def settings(self) -> Settings:
        return Settings(**{each.name: getattr(self, each.name) for each in fields(Settings)})

    def load_model(self, *further: str) -> Model:
        """The model, if it takes the options that were given and any `further` OPTIONS."""
        own = (each for each in fields(self) if each.name in OPTIONS)
        given = [each.name for each in own if getattr(self, each.name) not in (each.default, [])]
        return load_model(self.model, self.ploidy, [*given, *further])
