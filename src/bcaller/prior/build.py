"""Build one prior from population VCFs, from other priors, or from both."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py

from bcaller.errors import InputError
from bcaller.formats.alleles import USABLE, vcf_positions
from bcaller.formats.output import staged
from bcaller.formats.reference import Reference, examples
from bcaller.formats.regions import Regions, Span, select_regions
from bcaller.jit import Array
from bcaller.parallel import Workers
from bcaller.prior import DEFAULT_WINDOW
from bcaller.prior.population import OUTCOMES, Population, check_build
from bcaller.prior.schema import LISTED, Prior
from bcaller.prior.sorter import CELL, Sorter
from bcaller.prior.writer import PriorWriter
from bcaller.progress import progress

# A part may hold one small contig with one stray record; merging judges the parts together.
_WRONG_REFS_TO_JUDGE_A_PART = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PriorOptions:
    window: int | None = None  # by default that of the priors given, or else DEFAULT_WINDOW
    regions: Sequence[str] = ()
    bed: Path | None = None
    threads: int = 1


def build_prior(fasta: Path, inputs: Sequence[Path], output: Path, options: PriorOptions) -> None:
    """Write a prior. One that is limited to regions is a part, and may be empty."""
    reference = Reference(fasta)
    regions = select_regions(reference, options.regions, options.bed)
    with (
        staged(output, [fasta, options.bed, *inputs]) as partial,
        # Beside the output, since the system's temporary folder is often small or in memory.
        tempfile.TemporaryFile(dir=partial.parent) as scratch,
    ):
        inputs_read = _Inputs(reference, regions, Sorter(scratch))
        inputs_read.read(inputs, options.threads)
        inputs_read.check(inputs[0] if len(inputs) == 1 else examples(map(str, inputs)))
        window = options.window or inputs_read.window()
        # Through a Python file, a full disk is an OSError that names its cause.
        with partial.open("r+b") as handle, h5py.File(handle, "w") as file:
            writer = PriorWriter(file, reference, window)
            with progress("writing the prior", inputs_read.sorter.added) as advance:
                for contig, entries in inputs_read.sorter:
                    writer.add(contig, entries)
                    advance(len(entries))
            writer.finish({name: inputs_read.tally[name] for name in OUTCOMES.values()})
    skipped = [f"{n} {name}" for name, n in inputs_read.tally.items() if name != OUTCOMES[USABLE]]
    log.info("%s: %d alleles; skipped %s", output, writer.alleles, ", ".join(skipped) or "none")
    if listed := writer.by_basis[LISTED]:
        log.warning("%d alleles have no usable counts or frequency, and are taken as rare", listed)
    if inputs_read.foreign:
        log.warning("left out contigs that %s lacks: %s", fasta, examples(inputs_read.foreign))


class _Inputs:
    """Feeds every input's alleles to the sorter, and keeps what else they tell."""

    def __init__(self, reference: Reference, regions: Regions | None, sorter: Sorter) -> None:
        self._reference, self._regions, self.sorter = reference, regions, sorter
        self._windows: dict[int, Path] = {}
        self.tally: Counter[str] = Counter()
        self.foreign: dict[str, None] = {}

    def read(self, paths: Sequence[Path], threads: int) -> None:
        sizes = [path.stat().st_size for path in paths]
        with Workers(threads) as workers, progress("reading alleles", sum(sizes)) as advance:
            for path, size in zip(paths, sizes, strict=True):
                done = 0
                if h5py.is_hdf5(path):
                    for contig, entries in self._from_prior(path):
                        self._add(contig, entries)
                else:
                    population = Population(path, self._reference, self._regions)
                    for contig, entries in population.entries(workers):
                        self._add(contig, entries)
                        advance(population.reader.bytes_read - done)
                        done = population.reader.bytes_read
                    self.tally += population.tally
                    self.foreign |= population.foreign
                advance(size - done)

    def _add(self, contig: int, entries: Array) -> None:
        if self._regions is not None:
            entries = entries.compress(self._regions.contains(contig, vcf_positions(entries)))
        self.sorter.add(contig, entries)

    def _from_prior(self, path: Path) -> Iterator[tuple[int, Array]]:
        prior = Prior(path, self._reference, may_be_empty=True)
        self._windows[prior.window] = path
        self.tally += Counter(prior.tally)
        for contig in prior.contigs:
            # An insertion after the last base has the contig's length as its position.
            for start in range(0, self._reference.lengths[contig] + 1, CELL):
                yield contig, prior.entries(Span(contig, start, start + CELL))

    def check(self, source: object) -> None:
        whole = self._regions is None
        check_build(
            self.tally, 1 if whole else _WRONG_REFS_TO_JUDGE_A_PART, source, self._reference
        )
        if whole and not self.sorter.added:
            if self.foreign and not self.tally:
                raise self._reference.mismatch(self.foreign, source)
            reasons = "".join(f", {count} {name}" for name, count in self.tally.items())
            raise InputError(
                source,
                f"has no usable allele on the contigs of {self._reference.path}{reasons}",
                "give a population VCF of the same genome build",
            )

    def window(self) -> int:
        if len(self._windows) > 1:
            raise InputError(
                examples(map(str, self._windows.values())),
                f"have different windows ({examples(map(str, self._windows))})",
                "choose one with --window",
            )
        return next(iter(self._windows), DEFAULT_WINDOW)
