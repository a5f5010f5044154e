"""Coding bases, from a GFF3, GTF or BED file."""

import gzip
import logging
import zlib
from collections import defaultdict
from pathlib import Path

from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference, examples
from bcaller.formats.genome.regions import Regions, read_bed
from bcaller.formats.io import bgzf

_FEATURE_COLUMNS = 8  # and the attributes

log = logging.getLogger(__name__)


def read_coding(path: Path, reference: Reference) -> Regions:
    """The CDS features of a GFF3 or GTF, or every interval of a BED."""
    features = _coding_features(path)
    if features is None:
        return read_bed(path, reference)
    if not features:
        raise InputError(path, "has no CDS features", "give coding regions as CDS rows or as a BED")
    numbers = reference.match(dict.fromkeys(features), path)
    if absent := [name for name in features if name not in numbers]:
        log.warning("%s: left out contigs that the reference lacks: %s", path, examples(absent))
    spans = []
    for name, contig in numbers.items():
        length = reference.lengths[contig]
        if max(features[name])[0] >= length:
            raise InputError(
                path,
                f"has a CDS past the end of {name} ({length} bases)",
                "use files from the same genome build",
            )
        spans += [(contig, start, min(end, length)) for start, end in features[name]]
    return Regions(spans)


def _coding_features(path: Path) -> dict[str, set[tuple[int, int]]] | None:
    """None for a BED, whose second column is a number."""
    features: dict[str, set[tuple[int, int]]] = defaultdict(set)
    is_annotation = False
    opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as handle:
            for number, line in enumerate(handle, 1):
                if line.startswith("##FASTA"):
                    break
                cells = line.split("\t", _FEATURE_COLUMNS)
                if line.startswith("#") or len(cells) < _FEATURE_COLUMNS:
                    continue
                if not is_annotation and cells[1].isdecimal() and cells[2].isdecimal():
                    return None
                is_annotation |= cells[3].isdecimal()
                if cells[2].strip().upper() == "CDS":
                    bounds = [int(cell) for cell in cells[3:5] if cell.strip().isdecimal()]
                    if len(bounds) < 2 or not 1 <= bounds[0] <= bounds[1]:
                        raise InputError(path, f"line {number} has no start and end", "repair it")
                    features[cells[0].strip()].add((bounds[0] - 1, bounds[1]))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise bgzf.damaged(path) from error
    return features if is_annotation else None
