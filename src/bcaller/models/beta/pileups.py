"""The counts of SNPs in a VCF of pileups."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import USABLE, WRONG_REF, normalize
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.formats.vcf.sites import spread
from bcaller.native.jit import Array


class SnpCounts(NamedTuple):
    """Of one contig, in order of position."""

    contig: int
    alleles: Array
    ref_reads: Array
    alt_reads: Array
    reads: Array


class PileupVcf:
    """The output of `bcftools mpileup` for one sample, with INFO/DP, and AD in INFO or FORMAT."""

    def __init__(self, path: Path, reference: Reference) -> None:
        self._reader, self._reference = VcfReader(path), reference
        reference.match(self._reader.contigs, path)
        self._in_info = self._reader.declares("INFO", "AD")
        if not self._in_info and not self._reader.declares("FORMAT", "AD"):
            raise InputError(path, "has no AD field", "run `bcftools mpileup` with `-a INFO/AD`")
        if len(self._reader.samples) > 1:
            raise InputError(path, "has several samples", "run `bcftools mpileup` on one at a time")
        self.sample = next(iter(self._reader.samples), path.name.partition(".")[0])

    def mean_depth(self) -> float:
        """Over the columns that the file lists."""
        total = columns = 0.0
        for records in self._reader:
            depths = records.infos.tagged("DP").numbers()[records.refs.lengths == 1]
            total, columns = total + np.nansum(depths), columns + np.count_nonzero(depths > 0)
        return round(total / max(columns, 1), 3)

    def counts(self, regions: Regions | None) -> Iterator[SnpCounts]:
        seen, latest = [-1], 0
        for records in self._reader:
            contig = self._reference.find(records.contig)
            if contig is None:
                if regions is None:
                    raise self._reference.mismatch([records.contig], self._reader.path)
                continue
            steps = np.diff(records.positions, prepend=latest if contig == seen[-1] else -1)
            if (steps < 0).any() or contig in seen[:-1]:
                raise InputError(self._reader.path, "is not sorted", "run `bcftools sort`")
            seen, latest = seen if contig == seen[-1] else [*seen, contig], records.positions[-1]
            yield self._tally(contig, records, regions)

    def _allele_depths(self, records: VcfRecords) -> Text:
        if self._in_info:
            return records.infos.tagged("AD")
        (keys, sizes), (values, counts) = records.formats.split(":"), records.samples.split(":")
        place = (
            np.flatnonzero(keys.equals("AD"))
            - (np.cumsum(sizes) - sizes)[: keys.equals("AD").sum()]
        )
        if len(place) != len(records) or (place >= counts).any():
            raise self._lacks_depths()
        return values[np.cumsum(counts) - counts + place]

    def _lacks_depths(self) -> InputError:
        return InputError(
            self._reader.path,
            "has a record without DP or a whole AD",
            "run `bcftools mpileup -a INFO/AD`",
        )

    def _tally(self, contig: int, records: VcfRecords, regions: Regions | None) -> SnpCounts:
        (alts, sizes), (counts, count_sizes) = (
            records.alts.split(","),
            self._allele_depths(records).split(","),
        )
        record_of, numbers = (
            np.repeat(np.arange(len(records)), sizes),
            np.append(counts.numbers(), np.nan),
        )
        firsts = np.cumsum(count_sizes) - count_sizes
        chosen = (alts.lengths == 1) & (records.refs.lengths[record_of] == 1) & ~alts.equals(".")
        if regions is not None:
            chosen &= regions.contains(contig, records.positions[record_of])
        record_of, places = record_of[chosen], spread(firsts + 1, sizes)[chosen]
        alleles, status = normalize(
            self._reference,
            contig,
            records.positions[record_of],
            records.refs[record_of],
            alts[chosen],
        )
        if (status == WRONG_REF).any():
            raise InputError(
                self._reader.path,
                f"has REF bases that {self._reference.path} does not",
                "give the FASTA it was made with",
            )
        depths = records.infos.tagged("DP").numbers()[record_of]
        if (count_sizes != sizes + 1)[record_of].any() or np.isnan(depths + numbers[places]).any():
            raise self._lacks_depths()
        columns = (alleles, numbers[firsts[record_of]], numbers[places], depths)
        return SnpCounts(contig, *(column[status == USABLE] for column in columns))
