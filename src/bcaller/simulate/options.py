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
    "umi_length": (1, 16),
    "family_size": (1, 10_000),
    "both_strands": (0, 1),
    "damage": (0, 0.1),
    "pcr_error": (0, 0.1),
    "umi_error": (0, 0.1),
    "spikes": (0, 100_000),
    "patients": (0, 10_000),
    "mutations": (1, 100_000),
}
UMI_KINDS = ("none", "single", "duplex")
DAMAGE, PCR_ERROR = 3e-5, 1e-4  # the defaults with UMIs
MOST_SPIKED_SAMPLES = 300  # each holds a third file open
MOST_CLASS_MUTATIONS = 10_000_000
MOST_COPIES = 100_000  # read pairs over one site: they wait in memory to be sorted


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
    umi: str = "none"  # with UMIs, `depth` counts molecules
    umi_length: int = 8
    family_size: float = 3.0  # the mean, in pairs a strand
    both_strands: float = 1.0
    damage: float | None = None
    pcr_error: float | None = None
    umi_error: float = 1e-3
    spikes: int = 0
    spike_fractions: tuple[float, ...] = (0.01,)
    spike_classes: tuple[str, ...] = ()  # donors take each in turn
    patients: int = 0  # in each class of tumour
    mutations: int = 100  # the mean, in a patient
    spectra: Path | None = None  # the classes, if not the built-in ones
    threads: int = 1

    def __post_init__(self) -> None:
        for name, (least, greatest) in LIMITS.items():
            if getattr(self, name) is not None and not least <= getattr(self, name) <= greatest:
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
        if self.umi not in UMI_KINDS:
            raise InputError(f"--umi {self.umi}", "is unknown", f"give {', '.join(UMI_KINDS)}")
        if not self.spike_fractions or not all(0 < each <= 1 for each in self.spike_fractions):
            raise InputError("--spike-fraction", "is out of range", "give over 0 and up to 1")
        if self.spikes and self.samples > MOST_SPIKED_SAMPLES:
            raise InputError(
                f"--samples {self.samples}",
                "is too many with --spikes",
                f"give at most {MOST_SPIKED_SAMPLES}",
            )
        if self.patients * self.mutations > MOST_CLASS_MUTATIONS:
            raise InputError(
                f"--patients {self.patients}",
                f"gives over {MOST_CLASS_MUTATIONS:,} mutations a class",
                "lower it or --mutations",
            )
        if self.depth * self.pairs_a_molecule > MOST_COPIES:
            raise InputError(
                f"--depth {self.depth:g}",
                f"gives over {MOST_COPIES:,} read pairs a site",
                "lower it or --family-size",
            )

    @property
    def error_rates(self) -> tuple[float, float]:
        """Of damage and of PCR. Without UMIs there are none unless they are asked for."""
        tagged = self.umi != "none"
        return (
            DAMAGE * tagged if self.damage is None else float(self.damage),
            PCR_ERROR * tagged if self.pcr_error is None else float(self.pcr_error),
        )

    @property
    def follows_molecules(self) -> bool:
        """Whether a pair is a copy of a molecule, or is read straight from a haplotype."""
        return self.umi != "none" or self.spikes > 0 or any(self.error_rates)

    @property
    def share_with_both_strands(self) -> float:
        return self.both_strands if self.umi == "duplex" else 0

    @property
    def pairs_a_molecule(self) -> float:
        return 1 if self.umi == "none" else self.family_size * (1 + self.share_with_both_strands)

    @property
    def longest_fragment(self) -> int:
        return 2 * self.fragment_length
