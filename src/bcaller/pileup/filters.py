"""Which of a file's reads are the sample's, and which of those to use."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bcaller.formats.bam.read_groups import groups_of, sample_names
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import read_bed
from bcaller.pileup.alignments import Selection


@dataclass(frozen=True)
class ReadFilters:
    min_mapping_quality: int = 5  # below it, a read is likelier to be from elsewhere
    keep_duplicates: bool = False
    default_base_quality: int | None = None
    primers: dict[str, list[list[int]]] = field(default_factory=dict)  # [start, end] by contig


def holds_sample(reads: ReadsFile, name: str) -> bool:
    return name in (sample_names(reads.read_groups) or [reads.path.stem])


def selection(reads: ReadsFile, sample: str, filters: ReadFilters, contig: int) -> Selection:
    groups = []
    if len(sample_names(reads.read_groups)) > 1:
        groups = [group["ID"] for group in groups_of(reads.read_groups, sample)]
    primers = {reads.reference.find(name): spans for name, spans in filters.primers.items()}
    return Selection(
        filters.min_mapping_quality,
        filters.keep_duplicates,
        -1 if filters.default_base_quality is None else filters.default_base_quality,
        np.frombuffer(bytearray("".join(f"{group}\0" for group in groups).encode()), np.uint8),
        np.array(primers.get(contig, []), np.int64).reshape(-1, 2),
    )


def read_primers(path: Path, reference: Reference) -> dict[str, list[list[int]]]:
    primers = defaultdict(list)
    for contig, start, end in read_bed(path, reference):
        primers[reference.names[contig]].append([start, end])
    return dict(primers)
