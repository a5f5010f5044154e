"""The metrics of a run: what became of every read, and how large the families were."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bcaller.errors import InputError

FORMAT, VERSION = "bcaller-consensus-metrics", 1

# What became of a read, and what to do if that is what became of most.
REMEDIES = {
    "used": "",
    "secondary": "give a file with the primary alignments",
    "supplementary": "give a file with the primary alignments",
    "unmapped": "align the reads first",
    "mate_missing": "give a file with both reads of each pair, under one name",
    "outside_regions": "check -r and -R",
    "other_sample": "check --sample",
    "failed_qc": "check the run",
    "low_mapping_quality": "lower --min-mapping-quality",
    "no_umi": "say where the UMIs are with --umi-tag or --umi-separator",
    "umi_not_paired": "use another --strategy unless UMIs are written X-Y",
    "umi_has_n": "check the UMIs",
    "unpaired": "duplex consensus needs paired reads, so use --strategy adjacency",
    "single_strand": "admit lone strands with --min-reads 1,1,0, or use --strategy adjacency",
    "too_few_reads": "lower --min-reads",
    "strand_collision": "group the reads again with --strategy paired",
    "no_base_qualities": "give reads with bases and qualities",
    "trimmed_away": "lower --min-input-quality",
    "minority_alignment": "check the alignments",
    "orphan": "lower --min-reads or --min-input-quality",
    "filtered": "relax the filters",
}
FATES = tuple(REMEDIES)
USED, SECONDARY, SUPPLEMENTARY, UNMAPPED, MATE_MISSING, OUTSIDE_REGIONS, OTHER_SAMPLE = range(7)
FAILED_QC, LOW_MAPPING_QUALITY, NO_UMI, UMI_NOT_PAIRED, UMI_HAS_N, UNPAIRED = range(7, 13)
SINGLE_STRAND, TOO_FEW_READS, STRAND_COLLISION, NO_BASE_QUALITIES, TRIMMED_AWAY = range(13, 18)
MINORITY_ALIGNMENT, ORPHAN, FILTERED = range(18, 21)


@dataclass
class Metrics:
    """A family is the read pairs, or single reads, of one strand of one molecule."""

    sample: str = ""
    duplex: bool = False
    reads: Counter[str] = field(default_factory=Counter)  # by fate
    family_sizes: Counter[int] = field(default_factory=Counter)
    molecules: int = 0
    duplex_molecules: int = 0  # those with both strands
    reads_written: int = 0

    def add(self, other: "Metrics") -> None:
        self.sample, self.duplex = self.sample or other.sample, self.duplex or other.duplex
        self.reads.update(other.reads)
        self.family_sizes.update(other.family_sizes)
        self.molecules += other.molecules
        self.duplex_molecules += other.duplex_molecules
        self.reads_written += other.reads_written

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "sample": self.sample,
            "duplex": self.duplex,
            "input_reads": self.reads.total(),
            "reads": {fate: self.reads[fate] for fate in FATES},
            "reads_written": self.reads_written,
            "molecules": self.molecules,
            "duplex_molecules": self.duplex_molecules,
            "duplex_yield": self.duplex_molecules / max(self.molecules, 1) if self.duplex else None,
            "family_sizes": dict(sorted(self.family_sizes.items())),
        }


def read_metrics(path: Path) -> Metrics:
    try:
        stored = json.loads(path.read_bytes())
        if (stored["format"], stored["version"]) != (FORMAT, VERSION):
            raise ValueError
        return Metrics(
            str(stored["sample"]),
            bool(stored["duplex"]),
            Counter({fate: int(stored["reads"][fate]) for fate in FATES}),
            Counter({int(size): int(count) for size, count in stored["family_sizes"].items()}),
            *(int(stored[key]) for key in ("molecules", "duplex_molecules", "reads_written")),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            path,
            f"is not consensus metrics of version {VERSION}",
            "give the file that `bcaller consensus --metrics` wrote",
        ) from error
