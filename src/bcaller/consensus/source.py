"""A reads file as families: how its molecules are told apart, and the order to read it in."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcaller.consensus import clusters, schema
from bcaller.consensus.batches import REACH, Batch, Cutter, fate_counts, split_place
from bcaller.consensus.options import Grouping
from bcaller.consensus.pairs import MAX_CLIP, PAIR
from bcaller.consensus.templates import MAX_UMI_PART, SINGLE_END, Reading, describe, labels
from bcaller.errors import InputError
from bcaller.formats.bam import records as bam
from bcaller.formats.bam.read_groups import choose_sample, groups_of
from bcaller.formats.bam.record_stream import RecordStream
from bcaller.formats.bam.whole_reads import INDEX_WINDOW, WholeReads, batches, by_place, rows_of
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, select_regions
from bcaller.formats.io.remote import Location
from bcaller.formats.tables.hashing import hash_rows
from bcaller.formats.tables.sorting import Keyed, Sorter
from bcaller.formats.tables.text import Text, concat
from bcaller.native.inflate import Pieces
from bcaller.native.jit import Array

MAX_MOLECULES_A_LOCUS = 10**7
GROUPED_ORDER = "unsorted:MI"
_RULES = {"edit": clusters.ANY_COUNT, "directional": clusters.DIRECTIONAL}

log = logging.getLogger(__name__)


class Families(NamedTuple):
    data: Array
    records: Array
    templates: Array  # by molecule, then strand
    edges: Array  # where each molecule's templates begin, and the last one's end


class Source:
    """Gives batches in two stages: first those that come in order of place, then the rest."""

    def __init__(self, path: Location, grouping: Grouping, folder: Path, regroup: bool) -> None:
        """Unless told to `regroup`, it takes MI tags where the reads have them."""
        self.path, self._grouping, self._folder = path, grouping, folder
        reference = Reference(grouping.fasta) if grouping.fasta else None
        self.reads = WholeReads(path, reference)
        groups = self.reads.fields.get("RG", [])
        self.sample = choose_sample(groups, grouping.sample, path)
        self.read_groups = groups_of(groups, self.sample)
        self._regions = None
        if grouping.regions or grouping.bed:
            self._file = self.reads.indexed()
            self._regions = select_regions(self._file.reference, grouping.regions, grouping.bed)
        elif grouping.part and reference:
            self.reads.indexed().require_all_contigs()
        lengths = np.array(self.reads.header.lengths, np.int64)
        self._contig_starts = np.cumsum(lengths) - lengths
        self.reading = self._choose_reading(regroup or bool(grouping.strategy or grouping.part))
        self._cutter = Cutter(self.reading, lengths, grouping.batch_bytes, part=grouping.part)
        self.stack = ExitStack()
        self._distant = self._sorter()

    @property
    def fates(self) -> Counter[str]:
        """Of the reads left out of the batches so far."""
        return self._cutter.fates

    def _sorter(self) -> Sorter:
        return self.stack.enter_context(Sorter(self._folder, 16 * self._grouping.batch_bytes))

    def _libraries(self) -> tuple[Array, Array]:
        groups = self.reads.fields.get("RG", [])
        numbers: dict[str | None, int] = {}
        libraries = [
            numbers.setdefault(group.get("LB"), len(numbers)) if group in self.read_groups else -1
            for group in groups
        ]
        if not any(libraries):
            return np.zeros(0, np.int64), np.zeros(1, np.int64)
        names = Text.of(group["ID"] for group in groups)
        hashes = hash_rows(names.data, names.starts, names.ends)
        order = np.argsort(hashes)
        return hashes[order], np.append(
            np.array(libraries)[order], -1 if -1 in libraries else len(numbers)
        )

    def _choose_reading(self, regroup: bool) -> Reading:
        """Look at the first reads, so that a wrong option stops the run at once."""
        grouping, stream = self._grouping, self.reads.stream(1 << 18)
        stream.read_batch()
        records = stream.records
        records = records[records["flag"] & (bam.SECONDARY | bam.SUPPLEMENTARY) == 0]
        molecules, stranded = labels(stream.data, records)
        labelled = not regroup and not grouping.umi_separator and bool(molecules.any())
        reading = Reading(
            labelled,
            bool(stranded.any()) if labelled else grouping.strategy == "paired",
            bam.tag_code(grouping.umi_tag),
            ord(grouping.umi_separator or "\0"),
            grouping.min_mapping_quality,
            *self._libraries(),
        )
        pairs = np.zeros(len(records), PAIR)
        pairs["first"], pairs["second"] = np.arange(len(records)), -1
        templates = describe(stream.data, records, pairs, reading._replace(min_mapping_quality=0))
        fates = fate_counts(np.bincount(templates["fate"]))
        if 2 * fates["no_umi"] > len(records) and not labelled:
            name = Text(
                stream.data, records["offset"] + bam.NAME_AT, records["offset"] + records["size"]
            )
            where = f"{grouping.umi_tag} tag"
            if grouping.umi_separator:
                where = f"name after its last {grouping.umi_separator!r}"
            raise InputError(
                self.path,
                f"its first reads, such as {name.string(0).partition(chr(0))[0]}, have no UMI "
                f"(1 to {MAX_UMI_PART} bases, or two such joined by -) in their {where}",
                schema.REMEDIES["no_umi"],
            )
        if 2 * fates["umi_not_paired"] > len(records):
            raise InputError(self.path, "has UMIs of one part", schema.REMEDIES["umi_not_paired"])
        if not (labelled or grouping.strategy) and templates["right_size"].any():
            log.info("the UMIs have two parts: if they are duplex, give --strategy paired")
        return reading

    def _stream(self) -> RecordStream:
        if self._regions is None:
            return self.reads.stream(self._grouping.batch_bytes)
        reference = self._file.reference
        owned = self._regions.widened(reference, 0 if self._grouping.part else REACH)
        self._cutter.owned = Regions(
            span for span in map(self._file.own_span, owned) if span.contig >= 0
        )
        wanted = owned.widened(reference, REACH + MAX_CLIP + 1).widened(reference, 0, INDEX_WINDOW)
        return self.reads.stream_of(self._pieces_in(wanted), self._grouping.batch_bytes)

    def _pieces_in(self, regions: Regions) -> Pieces:
        previous = None
        for span in sorted(regions, key=self._file.own_span):
            seen = previous.end if previous and previous.contig == span.contig else -1
            for data, records in batches(self._file.stream(span, self._grouping.batch_bytes)):
                yield concat(rows_of(data, records)[records["start"] >= seen]).data
            previous = span

    def _replay(self, sorter: Sorter) -> RecordStream:
        def pieces() -> Pieces:
            for piece in sorter.sorted():
                yield concat(piece.rows).data

        return self.reads.stream_of(pieces(), self._grouping.batch_bytes)

    def _sorted(self, stream: RecordStream, keyed: Callable[[Array, Array], Keyed]) -> RecordStream:
        sorter = self._sorter()
        for data, records in batches(stream):
            sorter.add(keyed(data, records))
        return self._replay(sorter)

    def in_order(self) -> Iterator[Batch]:
        if not self.reading.labelled:
            stream = self._stream()
            if not self.reads.is_sorted and self._regions is None:
                stream = self._sorted(stream, lambda *batch: by_place(rows_of(*batch)))
            yield from self._cutter.near(stream, self._distant)

    def the_rest(self) -> Iterator[Batch]:
        if not self.reading.labelled:
            return self._cutter.distant(self._replay(self._distant))
        order = self.reads.fields.get("HD", {}).get("SS", "")
        stream = self._stream()
        if self.reads.is_sorted or not order.endswith(("template-coordinate", GROUPED_ORDER)):
            stream = self._sorted(stream, lambda *batch: Keyed(labels(*batch)[0], rows_of(*batch)))
        return self._cutter.labelled(stream)

    def families(self, batch: Batch, distant: bool) -> Families:
        """Number a batch's molecules by their locus, so that no shard or batch changes a name."""
        templates, grouping = batch.templates, self._grouping
        if self.reading.labelled:
            numbers = templates["locus"]
        else:
            edits = 0 if grouping.strategy == "identity" else grouping.edits
            rule = _RULES.get(grouping.strategy or "", clusters.ADJACENCY)
            numbers = clusters.number_molecules(templates, edits, rule)
            if numbers.max() >= MAX_MOLECULES_A_LOCUS:
                raise InputError(
                    self.path,
                    "has over ten million molecules that end at one base",
                    "split it by library",
                )
            contigs, positions = split_place(templates["locus"])
            numbers += (
                2 * (self._contig_starts[contigs] + positions) + distant
            ) * MAX_MOLECULES_A_LOCUS
        templates["molecule"] = numbers
        templates = templates.take(np.lexsort([templates["strand"], numbers]))
        changes = (np.diff(templates["molecule"]) != 0) | np.diff(templates["strand"] == SINGLE_END)
        edges = np.flatnonzero(np.concatenate([[True], changes, [True]]))
        return Families(batch.data, batch.records, templates, edges)
