"""What `context` can be asked. Light to import."""

from dataclasses import dataclass
from pathlib import Path

MAX_FLANK = 200
PRESETS = ("default", "contextnn")
SIDES = ("both", "left", "right")


@dataclass(frozen=True)
class Labelled:
    """Where the examples come from."""

    fasta: Path | None = None
    regions: tuple[str, ...] = ()
    bed: Path | None = None
    variants: str = "indels"
    calls: Path | None = None  # the caller's own VCF, for its annotations
    sample: str | None = None


@dataclass(frozen=True)
class Training:
    preset: str = "default"
    flank: int | None = None  # None, here and for `side`: the preset's
    side: str | None = None
    loss: str = "cross-entropy"
    context_only: bool = False
    block: int = 1_000_000
    seed: int = 0
    threads: int = 1

    @property
    def flanks(self) -> tuple[int, int]:
        """How many bases to the left and to the right."""
        length, side = (12, "right") if self.preset == "contextnn" else (48, "both")
        length, side = self.flank or length, self.side or side
        return length * (side != "right"), length * (side != "left")
