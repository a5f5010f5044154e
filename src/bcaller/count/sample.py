"""Which of a file's reads are the sample's, and which of those to use."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bcaller.count.alignments import Selection
from bcaller.errors import InputError
from bcaller.formats.reads import ReadsFile
from bcaller.formats.reference import Reference, examples
from bcaller.formats.regions import read_bed
from bcaller.formats.vcf_output import check_sample_name


@dataclass(frozen=True)
class ReadFilters:
    min_mapping_quality: int = 5  # below it, a read is likelier to be from elsewhere
    keep_duplicates: bool = False
    default_base_quality: int | None = None
    primers: dict[str, list[list[int]]] = field(default_factory=dict)  # [start, end] by contig


def choose_sample(reads: ReadsFile, wanted: str | None) -> str:
    """The sample's name: `wanted`, or the file's only SM, or else the file's own name."""
    names = _sample_names(reads)
    if len(names) > 1 and wanted not in names:
        raise InputError(
            reads.path,
            f"holds {len(names)} samples ({examples(names)})",
            "choose one with --sample",
        )
    return check_sample_name(wanted or (names[0] if names else reads.path.stem), reads.path)


def holds_sample(reads: ReadsFile, name: str) -> bool:
    return name in (_sample_names(reads) or [reads.path.stem])


def selection(reads: ReadsFile, sample: str, filters: ReadFilters, contig: int) -> Selection:
    groups = []
    if len(_sample_names(reads)) > 1:
        groups = [group["ID"] for group in reads.read_groups if group.get("SM") == sample]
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


def _sample_names(reads: ReadsFile) -> list[str]:
    return list(dict.fromkeys(group["SM"] for group in reads.read_groups if group.get("SM")))
