"""One sample's files: which of their reads are its own, and which of those to use."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcaller.formats.bam.merging import merged_stream
from bcaller.formats.bam.read_groups import groups_of, sample_names
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.bam.record_stream import BATCH_BYTES, RecordStream
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span, read_bed
from bcaller.formats.tables.hashing import hash_rows
from bcaller.formats.tables.text import Text
from bcaller.pileup.alignments import NOT_OURS, Selection


@dataclass(frozen=True)
class ReadFilters:
    min_mapping_quality: int = 5  # below it, a read is likelier to be from elsewhere
    keep_duplicates: bool = False
    default_base_quality: int | None = None
    primers: dict[str, list[list[int]]] = field(default_factory=dict)  # [start, end] by contig


class ReadGroup(NamedTuple):
    """Both are empty for reads that name no group."""

    name: str
    library: str


@dataclass(frozen=True)
class SampleReads:
    """Safe to share among threads."""

    files: Sequence[ReadsFile]
    sample: str
    filters: ReadFilters
    numbers: Mapping[ReadGroup, int] = field(default_factory=dict)  # any other group is 0

    @property
    def reference(self) -> Reference:
        return self.files[0].reference

    @cached_property
    def contigs(self) -> list[int]:
        """Those with reads."""
        return sorted({contig for file in self.files for contig in file.contigs})

    @property
    def read_groups(self) -> list[ReadGroup]:
        return sorted({group for file in self.files for group in self._groups_in(file)})

    def numbered(self, numbers: Mapping[ReadGroup, int]) -> "SampleReads":
        return replace(self, numbers=numbers)

    def stream(self, span: Span, batch_bytes: int = BATCH_BYTES) -> RecordStream:
        return merged_stream(self.files, span, batch_bytes)

    def selection(self, contig: int) -> Selection:
        return self._selection._replace(primers=self._primers.get(contig, self._selection.primers))

    def _groups_in(self, file: ReadsFile) -> list[ReadGroup]:
        own = groups_of(file.read_groups, self.sample)
        return [ReadGroup(each["ID"], each.get("LB", "")) for each in own] or [ReadGroup("", "")]

    @cached_property
    def _primers(self) -> dict[int | None, np.ndarray]:
        return {
            self.reference.find(name): np.array(spans, np.int64).reshape(-1, 2)
            for name, spans in self.filters.primers.items()
        }

    @cached_property
    def _selection(self) -> Selection:
        listed, unlisted = [], []
        for file_number, file in enumerate(self.files):
            numbers = {each.name: self.numbers.get(each, 0) for each in self._groups_in(file)}
            is_shared = len(sample_names(file.read_groups)) > 1
            if not is_shared and len(set(numbers.values())) == 1:  # no read's tag is needed
                unlisted.append(numbers.popitem()[1])
                continue
            unlisted.append(NOT_OURS if is_shared else 0)
            names = Text.of(numbers)
            own = zip(
                hash_rows(names.data, names.starts, names.ends).tolist(),
                numbers.values(),
                strict=True,
            )
            listed += [
                (file_number, name, number) for name, number in own if number != unlisted[-1]
            ]
        quality = self.filters.default_base_quality
        return Selection(
            self.filters.min_mapping_quality,
            self.filters.keep_duplicates,
            -1 if quality is None else quality,
            np.array(listed, np.int64).reshape(-1, 3),
            np.array(unlisted, np.int64),
            np.empty((0, 2), np.int64),
        )


def holds_sample(reads: ReadsFile, name: str) -> bool:
    return name in (sample_names(reads.read_groups) or [reads.path.stem])


def read_primers(path: Path, reference: Reference) -> dict[str, list[list[int]]]:
    primers = defaultdict(list)
    for contig, start, end in read_bed(path, reference):
        primers[reference.names[contig]].append([start, end])
    return dict(primers)
