"""Turn a population VCF's records into normalized alleles with their counts."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import (
    ALLELE_FIELDS,
    AT_N,
    MAX_SHIFT,
    SYMBOLIC,
    TOO_LONG,
    USABLE,
    WRONG_REF,
    normalize,
    snp_key,
    words_of,
)
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.prior.accessions import our_name
from bcaller.prior.ancestry import Layout
from bcaller.prior.frequencies import Frequencies, runs
from bcaller.prior.phased import Phased, read_phased
from bcaller.prior.schema import ENTRY
from bcaller.prior.sorter import by_cell

_FILTERED, _UNCALLED = AT_N + 1, AT_N + 2
# What became of each ALT, as the prior file and the log name it.
OUTCOMES = {
    USABLE: "used",
    SYMBOLIC: "symbolic",
    TOO_LONG: "too long",
    WRONG_REF: "wrong REF",
    AT_N: "at N",
    _FILTERED: "filtered",
    _UNCALLED: "AN of 0",
}
_TOLERATED_WRONG_REF = 0.2  # another build gives about 0.75; a lift-over, well under 0.01
_WRONG_REFS_TO_JUDGE_A_CONTIG = 10
_MAX_VISITS = 1000  # of one contig in one file; each costs as much as a thousand records


class Piece(NamedTuple):
    contig: int
    entries: Array
    tally: Counter[str]
    wanted_genotypes: bool
    phased: Phased | None


def check_build(tally: Counter[str], least: int, source: object, reference: Reference) -> None:
    """Refuse a source with many wrong REF alleles, given at least `least` of them."""
    wrong = tally[OUTCOMES[WRONG_REF]]
    compared = wrong + tally[OUTCOMES[USABLE]]
    if wrong >= least and wrong > _TOLERATED_WRONG_REF * compared:
        raise InputError(
            source,
            f"{wrong} of {compared} REF alleles differ from {reference.path}",
            "use files from the same genome build",
        )


def _source(reader: VcfReader) -> int:
    """A number, never POOLED, shared by the files of one source: from its people or its header."""
    traits = reader.samples or sorted(
        line.partition(",")[0]
        for line in reader.header_lines
        if line.startswith(("##INFO=", "##source="))
    )
    return int.from_bytes(hashlib.sha256("\t".join(traits).encode()).digest()[:4], "little") or 1


class Population:
    """One VCF or BCF. `tally` and `foreign` are complete once `pieces` has been read."""

    def __init__(
        self,
        reader: VcfReader,
        reference: Reference,
        regions: Regions | None,
        layouts: Mapping[str, Layout],
        haplotypes: bool,
    ) -> None:
        self.reader, self.source = reader, _source(reader)
        self._reference, self._regions, self._layouts = reference, regions, layouts
        self._haplotypes = haplotypes and bool(reader.samples)
        names = {name: our_name(name, size, reference) for name, size in reader.contigs.items()}
        declared = {names[name]: size for name, size in reader.contigs.items()}
        # One file of a set may hold only contigs that the reference lacks.
        shares_names = any(reference.find(name) is not None for name in declared)
        matched = reference.match(declared, reader.path) if shares_names else {}
        self._declared = {name: matched.get(plain) for name, plain in names.items()}
        self._tallies: dict[int, Counter[str]] = defaultdict(Counter)
        self.foreign: dict[str, None] = {}  # contigs with records, which the reference lacks

    @property
    def tally(self) -> Counter[str]:
        return sum(self._tallies.values(), Counter())

    def pieces(self, workers: Workers, genotypes: bool = False) -> Iterator[Piece]:
        """ENTRY records in no set order, some outside the regions, some repeated."""
        self._tallies.clear()
        genotypes |= self._haplotypes
        lacks_genotypes = self.reader.is_bcf and self.reader.samples and not genotypes
        for piece in workers.map(self._convert, self._records(genotypes)):
            if piece.wanted_genotypes and lacks_genotypes:
                yield from self.pieces(workers, genotypes=True)
                return
            self._tallies[piece.contig] += piece.tally
            yield piece
        for contig, tally in self._tallies.items():
            source = f"{self.reader.path}, contig {self._reference.names[contig]}"
            check_build(tally, _WRONG_REFS_TO_JUDGE_A_CONTIG, source, self._reference)

    def _number(self, name: str) -> int | None:
        if name in self.reader.contigs:
            return self._declared.get(name)
        return self._reference.find(name)

    def _records(self, genotypes: bool) -> Iterator[tuple[int, VcfRecords]]:
        ranges = None
        extents: dict[int, tuple[int, int]] = {}
        if self._regions is not None:
            for contig, start, end in self._regions:
                extents[contig] = (extents.get(contig, (start,))[0], end)
            if (names := self.reader.indexed_contigs()) is not None:
                ranges = {
                    name: self._range(number, *extents[number])
                    for name in names
                    if (number := self._number(name)) is not None and number in extents
                }
        visits: Counter[str] = Counter()
        previous = None
        for records in self.reader.records(ranges, genotypes=genotypes):
            visits[records.contig] += records.contig != previous
            previous = records.contig
            if visits[records.contig] > _MAX_VISITS:
                raise InputError(
                    self.reader.path, "has its contigs interleaved", "sort it with `bcftools sort`"
                )
            number = self._number(records.contig)
            if number is None:
                self.foreign[records.contig] = None
            elif self._regions is None or number in extents:
                yield number, records

    def _range(self, contig: int, start: int, end: int) -> tuple[int, int | None]:
        """Wide enough for every record that left-alignment brings inside."""
        end += MAX_SHIFT + 2
        return start, end if end < self._reference.lengths[contig] else None

    def _convert(self, item: tuple[int, VcfRecords]) -> Piece:
        contig, records = item
        alts, sizes = records.alts.split(",")
        record = runs(sizes)[0]
        positions, refs = records.positions[record], records.refs[record]
        frequencies = Frequencies(records, sizes, self._layouts)
        outcomes = np.where(frequencies.totals > 0, USABLE, _UNCALLED)
        outcomes[~frequencies.passing] = _FILTERED
        candidates = np.flatnonzero(outcomes == USABLE)
        found, origins = [np.zeros(0, ENTRY)], [candidates[:0]]
        for cell in by_cell(positions[candidates]):
            rows = candidates[cell]
            alleles, outcomes[rows] = normalize(
                self._reference, contig, positions[rows], refs[rows], alts[rows]
            )
            entries = np.zeros(len(rows), ENTRY)
            for name, _ in ALLELE_FIELDS:
                entries[name] = alleles[name]
            entries["basis"], entries["source"] = frequencies.basis[rows], self.source
            entries["count"], entries["total"] = frequencies.counts[rows], frequencies.totals[rows]
            usable = outcomes[rows] == USABLE
            blocks = (entries["deleted"] == entries["inserted"]) & (entries["deleted"] > 1)
            found.append(entries.compress(usable & ~blocks))
            origins.append(rows[usable & ~blocks])
            if blocks.any():
                snps, block = _as_snps(self._reference, contig, entries.compress(blocks))
                found.append(snps)
                origins.append(rows[blocks][block])
        if self._regions is not None:
            inside = positions.clip(0, self._reference.lengths[contig] - 1)
            outcomes = outcomes[self._regions.contains(contig, inside)]
        counts = np.bincount(outcomes, minlength=len(OUTCOMES)).tolist()
        tally = Counter({name: counts[outcome] for outcome, name in OUTCOMES.items()})
        # As bytes, since numpy joins records a field at a time.
        joined = np.concatenate([each.view(np.uint8) for each in found]).view(ENTRY)
        phased = None
        if self._haplotypes:
            path, people = self.reader.path, len(self.reader.samples)
            phased = read_phased(path, records, sizes, people, joined, np.concatenate(origins))
        return Piece(contig, joined, tally, frequencies.wanted_genotypes, phased)


def _as_snps(reference: Reference, contig: int, blocks: Array) -> tuple[Array, Array]:
    """Split substitutions of several bases into a SNP at each change, and tell each one's row."""
    block, offsets = runs(blocks["deleted"].astype(np.int64))
    snps = blocks.take(block)
    words = words_of(blocks)[block, offsets // 32]
    bases = (words >> (offsets % 32 * 2).astype(np.uint64)).astype(np.int64) & 3
    positions = snps["position"] + offsets
    snps["key"], snps["position"] = snp_key(positions, bases), positions
    snps["low_bases"], snps["high_bases"], snps["deleted"], snps["inserted"] = bases, 0, 1, 1
    snps["more_bases"] = 0
    origin = int(positions.min())
    original = reference.fetch(contig, origin, int(positions.max()) + 1)[positions - origin]
    return snps.compress(bases != original), block[bases != original]
