"""One sample's variant records, read once and handed back a contig at a time.

They wait in temporary files, so a VCF needs no index and no particular order.
"""

import logging
import mmap
import tempfile
from collections import Counter, defaultdict
from typing import NamedTuple, Self

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference, examples
from bcaller.formats.tables.text import Text, concat
from bcaller.formats.vcf.genotypes import called_alleles, sample_column
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.native.jit import Array
from bcaller.parallel import Workers

# Text is held as (start, end) offsets.
RECORD = np.dtype(
    [
        ("position", np.int64),
        ("qual", np.float64),
        ("line", np.int64, 2),  # the columns from ID to FORMAT, then the sample's
        ("ref", np.int64, 2),
        ("first", np.int64, 2),  # the genotype's alleles; empty where one changes nothing
        ("second", np.int64, 2),
        ("site_length", np.int32),  # of the line, up to the end of INFO
        ("passing", np.bool_),
    ],
    align=True,
)
_TEXTS = ("line", "ref", "first", "second")
_NO_CALLS = ("", ".", "./.", ".|.")
_BLANKS = "\t.\t.\t."  # QUAL, FILTER and INFO of a truth record
_GIVE_GENOTYPES = "give each record a GT, such as 0/1 for a somatic call"
_IS_LETTER = np.array([bytes([byte]).isalpha() for byte in range(256)])

log = logging.getLogger(__name__)


class Calls(NamedTuple):
    """The records of one contig."""

    records: Array
    data: Array

    def text(self, field: str, rows: Array | slice = slice(None)) -> Text:
        bounds = self.records[field][rows]
        return Text(self.data, bounds[:, 0].copy(), bounds[:, 1].copy())


class CallSet:
    """The records in which one sample differs from the reference."""

    def __init__(self, reader: VcfReader, column: int, is_truth: bool) -> None:
        self.reader = reader
        self.skipped = Counter({"symbolic": 0, "unknown_contig": 0})
        self._column, self._is_truth = column, is_truth
        self._has_variants = self._has_genotypes = False  # among the passing records
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def __enter__(self) -> Self:
        self._texts, self._records = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._texts.close()
        self._records.close()

    @property
    def contigs(self) -> set[int]:
        return set(self._pieces)

    def read(self, reference: Reference, wanted: set[int], workers: Workers) -> None:
        """Go through the file, keeping the records of the wanted contigs."""
        declared = reference.match(self.reader.contigs, self.reader.path)
        found: dict[str, int | None] = {}

        def is_wanted(piece: VcfRecords) -> bool:
            name = piece.contig
            found[name] = (
                declared.get(name) if name in self.reader.contigs else reference.find(name)
            )
            self.skipped["unknown_contig"] += len(piece) * (found[name] is None)
            return found[name] in wanted

        for name, calls, symbolic in workers.map(self._parse, filter(is_wanted, self.reader)):
            self.skipped["symbolic"] += symbolic
            if len(calls.records) and (contig := found[name]) is not None:
                for field in _TEXTS:
                    calls.records[field] += self._texts.tell()
                self._pieces[contig].append((self._records.tell(), len(calls.records)))
                self._records.write(calls.records.tobytes())
                self._texts.write(calls.data.data)
        self._texts.flush()
        # In a cohort, a sample with no reads is like this.
        if self._has_variants and not self._has_genotypes and len(self.reader.samples) == 1:
            raise InputError(self.reader.path, "has only missing genotypes", _GIVE_GENOTYPES)
        unknown = [name for name, contig in found.items() if contig is None]
        if unknown and len(unknown) == len(found):
            raise reference.mismatch(unknown, self.reader.path)
        if unknown:
            message = "%s: left out contigs that the reference lacks: %s"
            log.warning(message, self.reader.path, examples(unknown))
        if self.skipped["symbolic"]:
            message = "%s: left out %d records that call a symbolic allele or breakend"
            log.warning(message, self.reader.path, self.skipped["symbolic"])

    def load(self, contig: int) -> Calls:
        pieces = self._pieces.get(contig, [])
        records = np.empty(sum(count for _, count in pieces), RECORD)
        if not pieces:
            return Calls(records, np.zeros(1, np.uint8))
        filled = 0
        for offset, count in pieces:
            self._records.seek(offset)
            self._records.readinto(records[filled : filled + count].view(np.uint8).data)
            filled += count
        # A map for each contig, so that its pages are let go with it.
        mapped = mmap.mmap(self._texts.fileno(), 0)
        return Calls(records, np.frombuffer(mapped, np.uint8))

    def _parse(self, piece: VcfRecords) -> tuple[str, Calls, int]:
        if not self.reader.samples:
            raise InputError(self.reader.path, "has no genotypes", "give a VCF with a sample")
        sample, genotypes = sample_column(piece, self._column)
        self._require_genotypes(piece)
        first, second = called_alleles(self.reader.path, piece, genotypes)[1]
        passing = piece.passing
        if (variants := passing & _names_a_variant(piece)).any():
            self._has_variants = True
        if not np.any([genotypes[variants].equals(each) for each in _NO_CALLS], axis=0).all():
            self._has_genotypes = True
        keep = (first.lengths + second.lengths > 0) & (passing | (not self._is_truth))
        symbolic = keep & (_is_symbolic(first) | _is_symbolic(second))
        rows = np.flatnonzero(keep & ~symbolic)

        starts = piece.ids.starts[rows]
        if self._is_truth:
            site = Text(piece.ids.data, starts, piece.alts.ends[rows])
            lines = concat(site, f"{_BLANKS}\tGT\t", genotypes[rows])
            site_lengths = site.lengths + len(_BLANKS)
        else:
            site = Text(piece.ids.data, starts, piece.formats.ends[rows])
            lines = concat(site, "\t", sample[rows])
            site_lengths = piece.formats.starts[rows] - 1 - starts
        records = np.zeros(len(rows), RECORD)
        records["position"], records["passing"] = piece.positions[rows], passing[rows]
        records["qual"] = piece.quals[rows].numbers()
        records["line"][:, 0], records["line"][:, 1] = lines.starts, lines.ends
        records["site_length"] = site_lengths
        moved = lines.starts - starts
        for field, text in (("ref", piece.refs), ("first", first), ("second", second)):
            records[field][:, 0] = text.starts[rows] + moved
            records[field][:, 1] = text.ends[rows] + moved
        return piece.contig, Calls(records, lines.data), int(symbolic.sum())

    def _require_genotypes(self, piece: VcfRecords) -> None:
        """A record without a GT would count as no call, and the file would score nothing."""
        lacking = ~piece.formats.fields(":", 2)[0].equals("GT") & _names_a_variant(piece)
        if lacking.any():
            raise InputError(
                self.reader.path,
                f"has no GT at {piece.contig}:{piece.positions[lacking.argmax()] + 1}",
                _GIVE_GENOTYPES,
            )


def _names_a_variant(piece: VcfRecords) -> Array:
    return ~_is_symbolic(piece.alts.fields(",", 2)[0])


def _is_symbolic(alleles: Text) -> Array:
    """`<DEL>` and every form of breakend begin or end with something other than a letter."""
    spelled = _IS_LETTER[alleles.data[alleles.starts]] & _IS_LETTER[alleles.data[alleles.ends - 1]]
    return (alleles.lengths > 0) & ~spelled
