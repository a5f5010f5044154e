"""Cut a stream of reads into batches of whole families, holding no more than that needs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bcaller.consensus import schema
from bcaller.consensus.pairs import MAX_CLIP, NO_END, find_pairs
from bcaller.consensus.templates import Reading, describe, labels
from bcaller.formats.bam import records as bam
from bcaller.formats.bam.record_stream import RecordStream, unsorted
from bcaller.formats.bam.whole_reads import places, rows_of
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.sorting import NO_MORE, Keyed, Sorter
from bcaller.formats.tables.text import concat
from bcaller.native.jit import Array

REACH = 1000  # mates whose 5' ends lie further apart are distant: they wait in a file, not here
_WAIT = 2 * REACH
_CONTIG_SHIFT, _POSITION_MASK = 32, 2**32 - 1


class Batch(NamedTuple):
    data: Array
    records: Array
    templates: Array  # sorted by locus, group and UMI
    least: int  # no later batch has a read placed before this


def fate_counts(counts: Array) -> Counter[str]:
    return Counter(dict(zip(schema.FATES, counts.tolist(), strict=False)))


def _reads_of(pairs: Array) -> Array:
    both = np.column_stack([pairs["first"], pairs["second"]]).ravel()
    return both[both >= 0]


def _sizes(pairs: Array) -> Array:
    return 1 + (pairs["second"] >= 0)


@dataclass
class Cutter:
    """Its methods yield batches. The reads that they leave out are counted in `fates`."""

    reading: Reading
    lengths: Array  # of the file's contigs
    batch_bytes: int
    owned: Regions | None = None  # where loci must lie
    part: str | None = None
    fates: Counter[str] = field(default_factory=Counter)

    def near(self, stream: RecordStream, distant: Sorter) -> Iterator[Batch]:
        """From reads sorted by coordinate. Those with distant mates go to `distant`."""
        while not stream.finished:
            stream.read_batch()
            data, records = stream.data, stream.records
            own, mates = self._places(data, records)
            if (own[1:] < own[:-1]).any():
                raise unsorted(stream.source)
            settled = self._settled(stream, own)
            pairs, fates = find_pairs(data, records)
            far = (np.abs(mates - own) > _WAIT) & (records["flag"] & bam.PAIRED != 0)
            last = np.where(pairs["upper"] == NO_END, pairs["lower"], pairs["upper"])
            apart = (last >> 1) - (pairs["lower"] >> 1) > REACH
            apart |= far[pairs["first"]] | (far[pairs["second"]] & (pairs["second"] >= 0))
            leaving = (fates == schema.MATE_MISSING) & (far | (mates < settled))
            leaving[_reads_of(pairs[apart])] = True
            loci = self._loci(last)
            ready = ~apart & (loci < settled)
            keep = ((fates == schema.USED) | (fates == schema.MATE_MISSING)) & ~leaving
            keep[_reads_of(pairs[ready])] = False
            if self.part != "near":
                self._count(fates[~keep & ~leaving & (fates != schema.USED)])
                distant.add(Keyed(np.minimum(own, mates), rows_of(data, records)).take(leaving))
            if self.part != "distant":
                least = int(own[keep].min(initial=settled))
                yield from self._release(data, records, pairs[ready], loci[ready], least)
            stream.keep(keep)

    def distant(self, stream: RecordStream) -> Iterator[Batch]:
        """From reads sorted by the lower of their own place and their mate's."""
        while not stream.finished:
            stream.read_batch()
            data, records = stream.data, stream.records
            anchors = np.minimum(*self._places(data, records))
            settled = self._settled(stream, anchors)
            pairs, fates = find_pairs(data, records)
            loci = self._loci(pairs["lower"])
            ready = loci < settled
            keep = (fates == schema.USED) | ((anchors >= settled) & (not stream.finished))
            keep[_reads_of(pairs[ready])] = False
            self._count(fates[~keep & (fates != schema.USED)])
            yield from self._release(data, records, pairs[ready], loci[ready], 0)
            stream.keep(keep)

    def labelled(self, stream: RecordStream) -> Iterator[Batch]:
        """From reads in which those of one molecule come together."""
        while not stream.finished:
            stream.read_batch()
            molecules = labels(stream.data, stream.records)[0]
            runs = np.cumsum(np.diff(molecules, prepend=0) != 0)
            keep = (runs == runs[-1:]) & (molecules != 0) & (not stream.finished)
            records = stream.records[~keep]
            pairs, fates = find_pairs(stream.data, records)
            fates[(molecules[~keep] == 0) & (fates == schema.MATE_MISSING)] = schema.NO_UMI
            self._count(fates[fates != schema.USED])
            yield from self._release(stream.data, records, pairs, runs[pairs["first"]], 0)
            stream.keep(keep)

    @staticmethod
    def _places(data: Array, records: Array) -> tuple[Array, Array]:
        offsets = records["offset"]
        return places(data, offsets + bam.CONTIG_AT), places(data, offsets + bam.MATE_CONTIG_AT)

    @staticmethod
    def _settled(stream: RecordStream, keys: Array) -> int:
        """No read to come has its 5' end before this place."""
        return NO_MORE if stream.finished else int(keys[-1:].sum()) - MAX_CLIP

    def _loci(self, ends: Array) -> Array:
        """The places of ends, moved into their contigs if soft clips took them outside."""
        contigs = (ends >> 1) + MAX_CLIP >> _CONTIG_SHIFT
        first = (contigs << _CONTIG_SHIFT) + 1
        return np.maximum(np.minimum(ends >> 1, first + self.lengths[contigs] - 1), first)

    def _count(self, fates: Array, reads: Array | None = None) -> None:
        self.fates += fate_counts(np.bincount(fates, reads).astype(np.int64))

    def _release(
        self, data: Array, records: Array, pairs: Array, loci: Array, least: int
    ) -> Iterator[Batch]:
        if self.owned is not None and not self.reading.labelled:
            contigs, positions = split_place(loci)
            inside = self.owned.contains(contigs, positions)  # type: ignore[arg-type]
            if not self.part:
                self.fates[schema.FATES[schema.OUTSIDE_REGIONS]] += int(
                    _sizes(pairs[~inside]).sum()
                )
            pairs, loci = pairs[inside], loci[inside]
        templates = describe(data, records, pairs, self.reading)
        templates["locus"] = loci
        dropped = templates["fate"] != schema.USED
        self._count(templates["fate"][dropped], _sizes(templates[dropped]))
        order = np.lexsort([templates[key] for key in ("right", "left", "group", "locus")])
        templates = templates.take(order[~dropped[order]])
        if not len(templates):
            return
        read_bytes = np.append(records["size"], 0)
        filled = np.cumsum(read_bytes[templates["first"]] + read_bytes[templates["second"]])
        edges = np.flatnonzero(np.diff(templates["locus"])) + 1
        edges = edges[np.diff(filled[edges] // self.batch_bytes, prepend=0) > 0]
        parts = np.split(templates, edges)
        chosen = [records.take(_reads_of(part)) for part in parts]
        firsts = [int(places(data, each["offset"] + bam.CONTIG_AT).min()) for each in chosen]
        leasts = np.minimum.accumulate([*firsts[1:], least][::-1])[::-1].tolist()
        for part, own, after in zip(parts, chosen, leasts, strict=True):
            yield _copied(data, own, part, after)


def split_place(values: Array) -> tuple[Array, Array]:
    return values >> _CONTIG_SHIFT, (values & _POSITION_MASK) - 1


def _copied(data: Array, records: Array, templates: Array, least: int) -> Batch:
    """A batch with its own copy of the reads, which then lie in the order of their use."""
    rows, sizes = concat(rows_of(data, records)), _sizes(templates)
    records["offset"] = rows.starts
    templates["first"] = np.cumsum(sizes) - sizes
    templates["second"] = np.where(sizes == 2, templates["first"] + 1, -1)
    return Batch(rows.data, records, templates, least)
