"""What `group` and `call` can be asked. Light to import, since the help shows these defaults."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

STRATEGIES = ("identity", "edit", "adjacency", "directional", "paired")


@dataclass(frozen=True)
class Grouping:
    strategy: str | None = None  # None: the reads' MI tags if they have them, else adjacency
    edits: int = 1
    umi_tag: str = "RX"
    umi_separator: str | None = None  # if given, the UMI follows its last place in the read name
    min_mapping_quality: int = 1
    sample: str | None = None
    fasta: Path | None = None
    regions: tuple[str, ...] = ()
    bed: Path | None = None
    part: Literal["near", "distant"] | None = None
    threads: int = 1
    compression: int = 1
    batch_bytes: int = 1 << 22


@dataclass(frozen=True)
class Calling:
    """A tuple holds up to three limits: for both strands, the better and the weaker one."""

    min_reads: tuple[int, ...] = (1,)
    min_input_quality: int = 10
    quality_shift: int = 0
    quality_cap: int = 93
    error_pre_umi: int = 45
    error_post_umi: int = 40
    overlap: bool = True
    min_quality: int = 2
    min_depth: tuple[int, ...] = (0,)
    max_read_error_rate: tuple[float, ...] = (1.0,)
    max_base_error_rate: tuple[float, ...] = (1.0,)
    max_no_calls: float = float("inf")  # a fraction if under 1, else a count
    min_mean_quality: float = 0
    require_strand_agreement: bool = False
    unmapped: bool = False
    per_base_tags: bool = True
    prefix: str | None = None
