"""`--model beta`: the paper's caller, which reports each SNP whose THETA reaches a threshold."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcaller.errors import InputError
from bcaller.evidence.schema import Evidence, take
from bcaller.formats.genome.alleles import USABLE, WRONG_REF, normalize, plain, spell
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.tables.text import Text, where
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.formats.vcf.sites import Sites, spread
from bcaller.models.frequencies import Population
from bcaller.models.genotype.records import MAX_QUAL, AltValues, Annotations, phred, record_lines
from bcaller.models.genotype.site_calls import SITE_CALL, SiteCalls
from bcaller.models.theta import theta
from bcaller.native.jit import Array

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior

MIN_THETA = 0.005
_ERROR = 0.01  # the model has no base qualities; GT, GQ, PL and GP assume this rate


class Tallies(NamedTuple):
    """SNPs of one contig, in order of position."""

    contig: int
    alleles: Array
    ref_reads: Array
    alt_reads: Array
    reads: Array


def tallies_from_evidence(contig: int, evidence: Evidence, owned: Regions) -> Tallies:
    rows = evidence.rows
    is_snp = (rows["deleted"] == 1) & (rows["inserted"] == 1)
    rows = take(
        rows, is_snp & (rows["aligned_count"] > 0) & owned.contains(contig, rows["position"])
    )
    rows = take(rows, np.argsort(rows["key"], kind="stable"))
    _, column = np.unique(rows["position"], return_inverse=True)
    mismatches = np.bincount(column, rows["aligned_count"])[column]
    depths = rows["aligned_depth"]
    return Tallies(
        contig, plain(rows), np.maximum(depths - mismatches, 0), rows["aligned_count"], depths
    )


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

    def tallies(self, regions: Regions | None) -> Iterator[Tallies]:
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

    def _tally(self, contig: int, records: VcfRecords, regions: Regions | None) -> Tallies:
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
        return Tallies(contig, *(column[status == USABLE] for column in columns))


def beta_lines(
    reference: Reference,
    prior: "Prior | None",
    tallies: Tallies,
    mean_depth: float,
    min_theta: float,
) -> bytes:
    """A record for each ALT. Its genotype is the likelier of the two that carry it."""
    contig, alleles = tallies[:2]
    if not len(alleles):
        return b""
    span = Span(contig, int(alleles["position"].min()), int(alleles["position"].max()) + 1)
    thetas = theta(
        tallies.alt_reads,
        tallies.reads,
        mean_depth,
        Population(reference, prior, span).paper_rates(alleles),
    )
    kept = (thetas >= min_theta) & (tallies.alt_reads > 0)
    if not kept.any():
        return b""
    alleles, ref_reads, alt_reads, reads = (column[kept] for column in tallies[1:])
    refs, alts = spell(reference, contig, alleles)
    ones = np.ones(len(alleles), np.int64)
    sites = Sites(
        alleles["position"].astype(np.int64), where(ones > 0, ".", ""), refs, ones, alts, alleles
    )
    shares = np.array([_ERROR, 0.5, 1 - _ERROR])
    costs = -10 * (
        np.outer(alt_reads, np.log10(shares)) + np.outer(ref_reads, np.log10(1 - shares))
    )
    costs -= costs.min(axis=1, keepdims=True)
    probabilities = 10 ** (-costs / 10)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    calls = np.zeros(len(alleles), SITE_CALL)
    calls["first"], calls["second"], calls["ploidy"], calls["depth"] = (
        costs[:, 2] < costs[:, 1],
        1,
        2,
        reads,
    )
    calls["wrong"] = probabilities[:, 0] + probabilities[:, 1:].min(axis=1)
    own = SiteCalls(
        calls,
        -ones,
        np.column_stack([ref_reads, alt_reads]).ravel(),
        costs.ravel(),
        probabilities.ravel(),
    )
    notes = Annotations(phred(1 - thetas[kept], MAX_QUAL), 0 * ones, np.full(len(ones), np.nan))
    return record_lines(
        reference.names[contig], sites, notes, [own], [AltValues(thetas[kept])]
    ).tobytes()
