"""Which of a file's reads are the sample's, and which of those to use."""

from dataclasses import dataclass

import numpy as np

from bcaller.count.alignments import Selection
from bcaller.errors import InputError
from bcaller.formats.reads import ReadsFile
from bcaller.formats.reference import examples
from bcaller.formats.vcf_output import check_sample_name


@dataclass(frozen=True)
class ReadFilters:
    min_mapping_quality: int = 1
    keep_duplicates: bool = False
    default_base_quality: int | None = None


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


def selection(reads: ReadsFile, sample: str, filters: ReadFilters) -> Selection:
    groups = []
    if len(_sample_names(reads)) > 1:
        choose_sample(reads, sample)
        groups = [group["ID"] for group in reads.read_groups if group.get("SM") == sample]
    return Selection(
        filters.min_mapping_quality,
        filters.keep_duplicates,
        -1 if filters.default_base_quality is None else filters.default_base_quality,
        np.frombuffer(bytearray("".join(f"{group}\0" for group in groups).encode()), np.uint8),
    )


def _sample_names(reads: ReadsFile) -> list[str]:
    return list(dict.fromkeys(group["SM"] for group in reads.read_groups if group.get("SM")))
