"""A VCF's calls as examples. Any spelling of a call gives the same example."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bcaller.context.annotations import Cells, Field
from bcaller.context.examples import CHANGE_BASES, Examples
from bcaller.errors import InputError
from bcaller.formats.genome import alleles as allele_format
from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.genome.scattered import normalize_short, windows
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.genotypes import called_alleles, sample_column
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.native.jit import Array

QUAL = "QUAL"
_LONGEST = allele_format.SHORT_LENGTH


class Found(NamedTuple):
    """The records of a piece that call an allele of the wanted kind."""

    rows: Array
    keys: Array  # of the normalized alleles
    examples: Examples
    cells: Cells


class CallReader:
    def __init__(
        self,
        vcf: VcfReader,
        column: int,
        reference: Reference,
        variants: str,
        flanks: tuple[int, int],
    ) -> None:
        self.vcf, self._column, self._reference = vcf, column, reference
        self._snps, self._flanks = variants == "snps", flanks
        reference.match(vcf.contigs, vcf.path)
        if not vcf.samples:
            raise InputError(vcf.path, "lacks FORMAT/GT", "give a VCF with genotypes")

    def pieces(self, regions: Regions | None) -> Iterator[tuple[VcfRecords, int, Array]]:
        """Records, their contig, and which of them have their POS in the regions."""
        names, ranges = self._reference.names, None
        if regions is not None:
            wanted = set(regions.contigs)
            listed = (*self.vcf.contigs, *(self.vcf.indexed_contigs() or names))
            ranges = {name: (0, None) for name in listed if self._reference.find(name) in wanted}
        for records in self.vcf.records(ranges):
            contig = self._reference.find(records.contig)
            if regions is None and contig is None:
                raise self._reference.mismatch([records.contig], self.vcf.path)
            if regions is None:
                yield records, contig or 0, np.ones(len(records), np.bool_)
            elif (
                contig is not None and (inside := regions.contains(contig, records.positions)).any()
            ):
                yield records, contig, inside

    def find(
        self, records: VcfRecords, contig: int, chosen: Array, fields: Sequence[Field]
    ) -> Found:
        sample, genotypes = sample_column(records, self._column)
        numbers, alts = called_alleles(self.vcf.path, records, genotypes.only(chosen))
        both = [self._normalize(records, contig, each) for each in alts]
        sizes = np.array([self._size(each) for each in both])
        # Of two alleles of the wanted kind the longer stands for the record, as the likelier wrong.
        second = (sizes[1] > sizes[0]) | (
            (sizes[1] == sizes[0]) & (both[1]["key"] < both[0]["key"])
        )
        rows = np.flatnonzero(sizes.max(axis=0) > 0)
        second = second[rows]
        allele = np.where(second, both[1][rows], both[0][rows])
        other = np.where(second, both[0][rows], both[1][rows])
        own_number, other_number = np.where(second, numbers[::-1, rows], numbers[:, rows])
        cells = Cells(records, rows, sample)
        facts = {
            "length": allele["inserted"].astype(int) - allele["deleted"],
            "complex": (allele["inserted"] > 0) & (allele["deleted"] > 0),
            "homozygous": own_number == other_number,
            "other_length": np.where(
                (other_number > 0) & (other_number != own_number),
                other["inserted"].astype(int) - other["deleted"],
                np.nan,
            ),
            QUAL: records.quals[rows].numbers(),
            **dict(cells.facts(fields, own_number)),
        }
        floats = {
            name: values.astype(float).clip(-1e30, 1e30).astype(np.float32)
            for name, values in facts.items()
        }
        anchors = allele["position"].astype(np.int64) - (not self._snps)
        left, right, change = self._surroundings(contig, anchors, allele)
        examples = Examples(left, right, change, floats, None, contig << 32 | anchors + 1)
        return Found(rows, allele["key"], examples, cells)

    def _size(self, alleles: Array) -> Array:
        """Positive for the wanted kind."""
        if self._snps:
            return (alleles["deleted"] == 1) & (alleles["inserted"] == 1)
        return np.abs(alleles["inserted"].astype(int) - alleles["deleted"])

    def _normalize(self, records: VcfRecords, contig: int, alts: Text) -> Array:
        alleles, called = np.zeros(len(records), allele_format.ALLELE), np.flatnonzero(alts.lengths)
        positions, sides = records.positions[called], (records.refs[called], alts[called])
        found, status = normalize_short(self._reference, contig, positions, *sides)
        if (wrong := status == allele_format.WRONG_REF).any():
            place = f"{records.contig}:{positions[wrong][0] + 1}"
            raise InputError(
                self.vcf.path,
                f"REF at {place} is not what {self._reference.path} has",
                "use files from the same genome build",
            )
        long = status == allele_format.TOO_LONG  # these stand as their beginnings
        cut = (Text(s.data, s.starts, s.ends.clip(0, s.starts + _LONGEST))[long] for s in sides)
        found[long] = normalize_short(self._reference, contig, positions[long], *cut)[0]
        alleles[called] = found
        return alleles

    def _surroundings(
        self, contig: int, anchors: Array, alleles: Array
    ) -> tuple[Array, Array, Array]:
        before, after = self._flanks[0], max(self._flanks[1], CHANGE_BASES)
        bases = windows(self._reference, contig, anchors + 1 - before, before + after)
        places, right = np.arange(CHANGE_BASES), bases[:, before:]
        inserted = (alleles["low_bases"][:, None] >> (2 * places).astype(np.uint64) & 3).astype(
            np.uint8
        )
        deletes = alleles["inserted"] == 0
        change = np.where(deletes[:, None], right[:, :CHANGE_BASES], inserted)
        change[places >= np.where(deletes, alleles["deleted"], alleles["inserted"])[:, None]] = N
        return bases[:, :before], right[:, : self._flanks[1]], change
