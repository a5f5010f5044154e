"""What the tools for reads can be asked. Light to import."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Training:
    fasta: Path
    population: tuple[Path, ...] = ()
    prior: Any = None  # a path or a URL
    error_rate: float = 2e-4
    patient_share: float = 0.05
    normal_recall: float = 0.8
    noncoding: bool = False
    epochs: int = 10
    seed: int = 0
    threads: int = 1


@dataclass(frozen=True)
class Classifying:
    fasta: Path
    model: Path
    prior: Any = None
    germline: Path | None = None
    min_base_quality: int = 30
    min_mapping_quality: int = 20
    fraction: float = 1.0
    sample: str | None = None
    regions: tuple[str, ...] = ()
    bed: Path | None = None
    seed: int = 0
    threads: int = 1
    batch_bytes: int = 1 << 22
