"""Build one prior from population VCFs, from other priors, or from both."""

import functools
import logging
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import h5py
import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import USABLE, vcf_positions
from bcaller.formats.genome.annotation import read_coding
from bcaller.formats.genome.genetic_map import read_maps
from bcaller.formats.genome.reference import Reference, examples
from bcaller.formats.genome.regions import Regions, Span, read_bed, select_regions
from bcaller.formats.io.output import staged
from bcaller.formats.vcf.reader import VcfReader
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.prior import DEFAULT_WINDOW
from bcaller.prior.ancestry import Layout, declared_groups, layouts, on_offer, spellings
from bcaller.prior.panels import Panels, stored_piece
from bcaller.prior.phased import Phased
from bcaller.prior.population import OUTCOMES, Population, check_build
from bcaller.prior.schema import ENTRY, LISTED, Prior
from bcaller.prior.sorter import CELL, Sorter
from bcaller.prior.writer import PriorWriter, digest_of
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
    haplotypes: bool = False
    genetic_maps: Sequence[Path] = ()
    genes: Path | None = None
    ancestry: str | None = None
    learn: bool = False
    tracks: Sequence[Path] = ()


def build_prior(fasta: Path, inputs: Sequence[Path], output: Path, options: PriorOptions) -> None:
    """Write a prior. One that is limited to regions is a part, and may be empty."""
    reference = Reference(fasta)
    regions = select_regions(reference, options.regions, options.bed)
    if options.tracks and not options.learn:
        raise InputError("--track", "applies to learned rates", "give --learn too, or leave it out")
    tracks, learner = [read_bed(path, reference) for path in options.tracks], None
    if options.learn:
        # Here, since it needs the extra `learn`, whose lack should show before hours of reading.
        from bcaller.prior.learned import learn_priors

        learner = functools.partial(learn_priors, tracks=tracks)
    annotations = [options.bed, options.genes, *options.genetic_maps, *options.tracks]
    with (
        staged(output, [fasta, *annotations, *inputs]) as partial,
        # Beside the output, since the system's temporary folder is often small or in memory.
        tempfile.TemporaryFile(dir=partial.parent) as scratch,
    ):
        inputs_read = _Inputs(reference, regions, scratch, options)
        inputs_read.read(inputs)
        inputs_read.check(inputs[0] if len(inputs) == 1 else examples(map(str, inputs)))
        window = options.window or inputs_read.window()
        # Through a Python file, a full disk is an OSError that names its cause.
        with partial.open("r+b") as handle, h5py.File(handle, "w") as file:
            writer = PriorWriter(file, reference, window)
            with progress("writing the prior", inputs_read.sorter.added) as advance:
                for contig, entries in inputs_read.sorter:
                    writer.add(contig, entries)
                    advance(len(entries))
            digests = inputs_read.panels.write(file, len(reference.names))
            for contig, points in sorted(inputs_read.maps.items()):
                file.create_dataset(f"maps/{contig}", data=points, compression="gzip", shuffle=True)
                digests.append([contig, digest_of(points)])
            if learner:
                digests.append(["learned", *(digest_of(track.table()) for track in tracks)])
            file.attrs["ancestry"] = inputs_read.ancestry
            tally = {name: inputs_read.tally[name] for name in OUTCOMES.values()}
            writer.finish(tally, inputs_read.coding, digests, learner)
    skipped = [f"{n} {name}" for name, n in inputs_read.tally.items() if name != OUTCOMES[USABLE]]
    log.info("%s: %d alleles; skipped %s", output, writer.alleles, ", ".join(skipped) or "none")
    if listed := writer.by_basis[LISTED]:
        log.warning("%d alleles have no usable counts or frequency, and are only listed", listed)
    if inputs_read.foreign:
        log.warning("left out contigs that %s lacks: %s", fasta, examples(inputs_read.foreign))


class _Inputs:
    """Feeds every input's alleles to the sorter, and keeps what else they tell."""

    def __init__(
        self,
        reference: Reference,
        regions: Regions | None,
        scratch: BinaryIO,
        options: PriorOptions,
    ) -> None:
        self._reference, self._regions, self._options = reference, regions, options
        self.sorter, self.panels = Sorter(scratch, ENTRY), Panels(scratch)
        self.maps = read_maps(options.genetic_maps, reference)
        self.coding = read_coding(options.genes, reference) if options.genes else Regions()
        self.ancestry = options.ancestry or ""
        self._windows: dict[int, Path] = {}
        self.tally: Counter[str] = Counter()
        self.foreign: dict[str, None] = {}

    def read(self, paths: Sequence[Path]) -> None:
        sizes, options = [path.stat().st_size for path in paths], self._options
        self._settle_ancestry(paths)
        with (
            Workers(options.threads) as workers,
            progress("reading alleles", sum(sizes)) as advance,
        ):
            for path, size in zip(paths, sizes, strict=True):
                done = 0
                if h5py.is_hdf5(path):
                    self._read_prior(path)
                else:
                    reader = VcfReader(path)
                    population = Population(
                        reader,
                        self._reference,
                        self._regions,
                        self._layouts(reader),
                        options.haplotypes,
                    )
                    for piece in population.pieces(workers):
                        self.sorter.add(piece.contig, self._inside(piece.contig, piece.entries))
                        if piece.phased:
                            self._add_phased(path, population.source, piece.contig, piece.phased)
                        advance(population.reader.bytes_read - done)
                        done = population.reader.bytes_read
                    self.tally += population.tally
                    self.foreign |= population.foreign
                advance(size - done)

    def _layouts(self, reader: VcfReader) -> dict[str, Layout]:
        return layouts(declared_groups(reader.header_lines), self.ancestry)

    def _settle_ancestry(self, paths: Sequence[Path]) -> None:
        """Judged by the headers, so that a wrong name is refused before hours of reading."""
        priors = [path for path in paths if h5py.is_hdf5(path)]
        lacking = []
        for path in priors:
            if stored := Prior(path, self._reference, may_be_empty=True).ancestry:
                self.ancestry = self.ancestry or stored
                if set(spellings(stored)) != set(spellings(self.ancestry)):
                    raise InputError(
                        path,
                        f"was built for ancestry {stored}, not {self.ancestry}",
                        "build it again from its VCFs",
                    )
            else:
                lacking.append(path)
        if not self.ancestry:
            return
        offered: set[str] = set()
        for reader in (VcfReader(path) for path in paths if path not in priors):
            offered |= on_offer(declared_groups(reader.header_lines))
            if not self._layouts(reader)["PASS"].group:
                lacking.append(reader.path)
        if len(lacking) == len(paths):
            groups = ", ".join(sorted(offered, key=lambda name: (len(name), name))[:12])
            raise InputError(
                f"--ancestry {self.ancestry}",
                "no source has INFO fields for this group",
                f"choose among {groups}" if groups else "leave the option out",
            )
        if lacking:
            names = examples(map(str, lacking))
            log.warning("no fields for ancestry %s, so all people count: %s", self.ancestry, names)

    def _inside(self, contig: int, alleles: Array) -> Array:
        if self._regions is None:
            return alleles
        return alleles.compress(self._regions.contains(contig, vcf_positions(alleles)))

    def _add_phased(self, path: Path, source: int, contig: int, piece: Phased) -> None:
        inside = piece._replace(records=self._inside(contig, piece.records))
        self.panels.add(path, source, contig, inside)

    def _read_prior(self, path: Path) -> None:
        prior = Prior(path, self._reference, may_be_empty=True)
        self._windows[prior.window] = path
        self.tally += Counter(prior.tally)
        if not self._options.genes:
            self.coding |= prior.coding
        for contig in prior.contigs:
            people = prior.panel_people(contig)
            # An insertion after the last base has the contig's length as its position.
            for start in range(0, self._reference.lengths[contig] + 1, CELL):
                span = Span(contig, start, start + CELL)
                self.sorter.add(contig, self._inside(contig, prior.entries(span)))
                if people:
                    self._add_phased(path, people[0], contig, stored_piece(prior, span, people[1]))
        for contig in () if self._options.genetic_maps else prior.mapped_contigs:
            points = prior.genetic_map(contig)
            if not np.array_equal(self.maps.setdefault(contig, points), points):
                raise InputError(
                    path, "has another genetic map than the others", "choose with --genetic-map"
                )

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
        self.panels.choose(whole and self._options.haplotypes, source)

    def window(self) -> int:
        if len(self._windows) > 1:
            raise InputError(
                examples(map(str, self._windows.values())),
                f"have different windows ({examples(map(str, self._windows))})",
                "choose one with --window",
            )
        return next(iter(self._windows), DEFAULT_WINDOW)
