"""What to simulate. Imports nothing heavy, since the command line takes its defaults from here."""

from dataclasses import dataclass
from pathlib import Path

from bcaller.errors import InputError

# The least and greatest value of each number.
LIMITS = {
    "seed": (0, 2**63 - 1),
    "contigs": (1, 100_000),
    "length": (1000, 2**31 - 1),
    "panel_size": (1, 20_000),
    "samples": (1, 400),  # each holds two files open, and 1,024 is the usual allowance
    "depth": (0, 10_000),
    "read_length": (30, 1000),
    "fragment_length": (30, 5000),
}


@dataclass(frozen=True)
class SimulationOptions:
    seed: int = 1
    fasta: Path | None = None  # if given, `contigs` and `length` are not used
    regions: tuple[str, ...] = ()
    contigs: int = 2
    length: int = 200_000  # of each contig
    panel_size: int = 200  # people
    samples: int = 1
    depth: float = 30.0
    read_length: int = 150
    fragment_length: int = 400  # the mean
    threads: int = 1

    def __post_init__(self) -> None:
        for name, (least, greatest) in LIMITS.items():
            if not least <= getattr(self, name) <= greatest:
                raise InputError(
                    f"--{name.replace('_', '-')} {getattr(self, name)}",
                    "is out of range",
                    f"give {least} to {greatest}",
                )
        if self.fragment_length < self.read_length:
            raise InputError(
                f"--read-length {self.read_length}",
                f"is longer than the fragments ({self.fragment_length})",
                "raise --fragment-length",
            )

    @property
    def longest_fragment(self) -> int:
        return 2 * self.fragment_length
