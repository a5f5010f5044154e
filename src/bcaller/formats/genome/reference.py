"""The reference genome: its contigs, their other spellings, and its bases as small integers."""

import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pysam

from bcaller.errors import InputError
from bcaller.formats.genome.contig_names import MITOCHONDRION, may_be_twins, plain_name
from bcaller.formats.genome.fasta_index import index_matches

BASES = "ACGTN"
N = 4  # the code of any letter that is not A, C, G or T
MAX_CONTIG_LENGTH = 2**31 - 1  # BAM's own limit
_CODES = bytes(BASES.find(chr(byte).upper()[0]) % 5 for byte in range(256))
_LEAST_KEPT, _MOST_KEPT = 1 << 18, 1 << 23

# Failures reach the user through exceptions, as one line.
pysam.set_verbosity(0)


def encode(letters: str | bytes) -> npt.NDArray[np.uint8]:
    """Letters of either case as codes: 0-3 for ACGT, and N for anything else."""
    raw = letters.encode() if isinstance(letters, str) else letters
    return np.frombuffer(bytearray(raw.translate(_CODES)), np.uint8)


def examples(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:3]) + (", ..." if len(listed) > 3 else "") if listed else "none"


class Reference:
    """An indexed FASTA. Contigs are known by their number in it. Safe to share among threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._fasta = pysam.FastaFile(str(path))
        except (OSError, ValueError) as error:
            raise InputError(
                path,
                "cannot be opened as an indexed FASTA",
                "give a plain or bgzip (not gzip) FASTA, indexed with `samtools faidx`",
            ) from error
        if not index_matches(path):
            raise self._damaged()
        self.names: list[str] = list(self._fasta.references)
        self.lengths: list[int] = list(self._fasta.lengths)
        if max(self.lengths, default=0) > MAX_CONTIG_LENGTH:
            raise InputError(path, "has a contig of 2^31 bases or more", "split that contig")
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._lock = threading.Lock()
        self._recent = threading.local()  # steps that work on one stretch each ask for it

    def _damaged(self) -> InputError:
        return InputError(
            self.path,
            "is truncated or does not match its index",
            "copy it again, or re-run `samtools faidx`",
        )

    @cached_property
    def _by_plain_name(self) -> dict[str, int]:
        return {plain_name(name): self._numbers[name] for name in reversed(self.names)}

    def find(self, name: str) -> int | None:
        """The contig of this name or, failing that, of its twin: `chr20`, `20` or an accession."""
        if name in self._numbers:
            return self._numbers[name]
        twin = self._by_plain_name.get(plain_name(name))
        if twin is None or not may_be_twins(name, self.names[twin], self.lengths[twin]):
            return None
        return twin

    def match(self, contigs: Mapping[str, int | None], source: object) -> dict[str, int]:
        """Number another file's contigs (name: length, if known), leaving out those we lack.

        It is an error if a name has another length here, or if nothing matches.
        """
        matched = {}
        for name, length in contigs.items():
            number = self.find(name)
            if number is None or (self.names[number] != name and self.names[number] in contigs):
                continue
            if length in (None, self.lengths[number]):
                matched[name] = number
            elif name == self.names[number] or plain_name(name) != MITOCHONDRION:
                raise InputError(
                    source,
                    f"contig {name} has {length} bases, but {self.lengths[number]} in {self.path}",
                    "use files from the same genome build",
                )
        if contigs and not matched:
            raise self.mismatch(contigs, source)
        return matched

    def mismatch(self, names: Iterable[str], source: object) -> InputError:
        """The error for a file that needs contigs which this reference lacks."""
        return InputError(
            source,
            f"has contigs ({examples(names)}) that are not in {self.path} ({examples(self.names)})",
            "use files from the same genome build",
        )

    def fetch(self, contig: int, start: int, end: int) -> npt.NDArray[np.uint8]:
        """Codes of the bases in [start, end). Positions off either end of the contig are N."""
        kept_contig, origin, kept = getattr(self._recent, "stretch", (-1, 0, ()))
        if contig == kept_contig and origin <= start and end <= origin + len(kept):
            return np.array(kept[start - origin : end - origin])
        codes = np.full(end - start, N, np.uint8)
        first, last = max(start, 0), min(end, self.lengths[contig])
        if first < last:
            try:
                with self._lock:
                    letters = self._fasta.fetch(self.names[contig], first, last)
                codes[first - start : last - start] = encode(letters)
            except (OSError, ValueError) as error:
                raise self._damaged() from error
        if _LEAST_KEPT <= len(codes) <= _MOST_KEPT:
            self._recent.stretch = contig, start, codes.copy()
        return codes
