"""Each ALT's AC and AN, from whichever dialect a population VCF speaks."""

from collections.abc import Mapping

import numpy as np

from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.reader import VcfRecords
from bcaller.formats.vcf.sites import spread
from bcaller.native.jit import Array, kernel
from bcaller.prior.ancestry import Fields, Layout
from bcaller.prior.schema import COUNTED, FREQUENCY, LISTED

NOMINAL_TOTAL = 5000  # the AN of a source that gives none: about that of 1000 Genomes
NOMINAL_COUNT = 5  # the AC of an allele that is only listed

# dbSNP's studies of thousands of people, best first. It gives no sample sizes, and its small
# studies give rare alleles a frequency of a half or of 1.
_LARGE_STUDIES = (
    *("TOPMED", "GnomAD", "GnomAD_genomes", "GnomAD_exomes", "1000Genomes_30X", "1000Genomes"),
    *("ExAC", "PAGE_STUDY", "TOMMO", "GoESP", "ALSPAC", "TWINSUK"),
)
_ALFA = "dbGaP_PopFreq"  # of 200,000 people at some sites, and of one or two at others
_OF_TWO_PEOPLE = (0.25, 0.5, 0.75, 1)
_TAB, _COLON, _ZERO = b"\t:0"


class Frequencies:
    """One row for each ALT of each record, `sizes` of them a record.

    The dialects are tried in turn, each only on the records that the earlier ones left open.
    """

    def __init__(self, records: VcfRecords, sizes: Array, layouts: Mapping[str, Layout]) -> None:
        self._sizes = sizes
        self._record, self._alt = runs(sizes)
        self.counts = np.full(len(self._record), NOMINAL_COUNT, np.float64)
        self.totals = np.full(len(self._record), NOMINAL_TOTAL, np.float64)
        self.basis = np.full(len(self._record), LISTED, np.uint8)

        self.passing = records.passing[self._record]
        self.wanted_genotypes = False
        frequency = self._settle_layout(records.infos.only(records.passing), layouts["PASS"])
        for failure in layouts.keys() - {"PASS"}:
            failed = records.filters.equals(failure)
            self._settle_layout(records.infos.only(failed), layouts[failure])
            # The other callset passed the allele, or else never saw it.
            self.passing |= failed[self._record] & (self.basis != LISTED) & (self.counts > 0)
        if not (self.passing & (self.basis == LISTED)).any():
            return
        self.wanted_genotypes = True
        self._settle(COUNTED, *self._from_genotypes(records))
        self._settle_frequency(frequency)
        for key in ("CAF", "TOPMED"):
            lists = records.infos.only(self._open()).tagged(key)
            self._settle_frequency(self._per_alt(_unbracketed(lists), 1))
        self._settle_studies(records.infos.only(self._open()).tagged("FREQ"))

    def _settle_layout(self, infos: Text, layout: Layout) -> Array:
        """Returns the AF of ALTs that are still open."""
        if layout.group:
            # Where no one of the group was called, everyone counts.
            called = infos.tagged(layout.group.an).numbers() != 0
            self._settle_frequency(self._settle_counts(infos.only(called), layout.group))
        frequency = np.full(len(self._record), np.nan)
        for fields in layout.everyone:
            found = self._settle_counts(infos.only(self._open()), fields)
            frequency = np.where(np.isnan(frequency), found, frequency)
        return frequency

    def _settle_counts(self, infos: Text, fields: Fields) -> Array:
        """From any two of AC, AN and AF. Returns the AF of ALTs that are still open."""
        count = self._per_alt(infos.tagged(fields.ac))
        total = infos.tagged(fields.an).numbers()[self._record]
        self._settle(COUNTED, count, total)
        if not self._open().any():
            return np.full(len(count), np.nan)
        frequency = self._per_alt(infos.only(self._open()).tagged(fields.af))
        with np.errstate(all="ignore"):
            self._settle(COUNTED, frequency * total, total)
            self._settle(COUNTED, count, np.round(count / frequency))
        return frequency

    def _open(self) -> Array:
        """Whether each record still has an ALT without counts."""
        return np.bincount(self._record[self.basis == LISTED], minlength=len(self._sizes)) > 0

    def _settle(self, basis: int, counts: Array, totals: Array) -> None:
        rows = (self.basis == LISTED) & (counts >= 0) & (counts <= totals) & (totals < 1e12)
        for column, values in ((self.counts, counts), (self.totals, totals), (self.basis, basis)):
            np.copyto(column, values, "unsafe", rows)

    def _settle_frequency(self, frequency: Array) -> None:
        self._settle(FREQUENCY, frequency * NOMINAL_TOTAL, np.full(len(frequency), NOMINAL_TOTAL))

    def _per_alt(self, lists: Text, skipped: int = 0) -> Array:
        """Each ALT's number in its record's list; NaN if the list has the wrong length."""
        cells, lengths = lists.split(",")
        fits = (lengths == self._sizes + skipped)[self._record]
        rows = (np.cumsum(lengths) - lengths + skipped)[self._record] + self._alt
        return np.where(fits, cells.numbers().take(rows, mode="clip"), np.nan)

    def _from_genotypes(self, records: VcfRecords) -> tuple[Array, Array]:
        wanted = self._open() & records.formats.fields(":", 2)[0].equals("GT")
        samples = records.samples.only(wanted)
        counts, totals = _count_genotypes(samples.data, samples.starts, samples.ends, self._sizes)
        return counts, np.where(wanted, totals, np.nan)[self._record]

    def _settle_studies(self, lists: Text) -> None:
        """dbSNP's `FREQ=study:ref,alt|study:...`: the best large study that has the ALT."""
        studies, lengths = lists.split("|")
        names, values = studies.fields(":", 2)
        record = runs(lengths)[0]
        for study in (*_LARGE_STUDIES, _ALFA):
            chosen = names.equals(study) & self._open()[record]
            if chosen.any():
                rows = np.full(len(lists), -1)
                rows[record[chosen]] = np.flatnonzero(chosen)
                frequency = self._per_alt(values[rows].only(rows >= 0), 1)
                if study == _ALFA:
                    frequency[np.isin(frequency, _OF_TWO_PEOPLE)] = np.nan
                self._settle_frequency(frequency)


def _unbracketed(lists: Text) -> Text:
    """dbSNP 138, which GATK's bundles hold, writes CAF=[0.9,0.1]."""
    bracketed = (lists.lengths > 1) & (lists.data[lists.starts] == ord("["))
    return Text(lists.data, lists.starts + bracketed, lists.ends - bracketed)


def runs(sizes: Array) -> tuple[Array, Array]:
    """For runs of these sizes laid end to end, each row's run and its place in that run."""
    return np.repeat(np.arange(len(sizes)), sizes), spread(np.zeros_like(sizes), sizes)


@kernel
def _count_genotypes(data: Array, starts: Array, ends: Array, sizes: Array) -> tuple[Array, Array]:
    """AC of each ALT and AN of each record, from sample columns that begin with GT."""
    counts, totals = np.zeros(sizes.sum(), np.int64), np.zeros(len(sizes), np.int64)
    first_alt = 0
    for row in range(len(sizes)):
        cursor, end, total = starts[row], ends[row], 0
        while cursor < end:
            first, allele = cursor, 0
            while cursor < end and _ZERO <= data[np.uint64(cursor)] < _ZERO + 10:
                allele = allele * 10 + data[np.uint64(cursor)] - _ZERO
                cursor += 1
            if cursor > first:
                total += 1
                if 0 < allele <= sizes[row]:
                    counts[first_alt + allele - 1] += 1
            if cursor < end and data[np.uint64(cursor)] == _COLON:
                while cursor < end and data[np.uint64(cursor)] != _TAB:
                    cursor += 1
            cursor += 1
        totals[row] = total
        first_alt += sizes[row]
    return counts, totals
