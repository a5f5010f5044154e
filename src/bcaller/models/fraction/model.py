"""`--model low-frequency`: a record for each allele that some of the sample's molecules have."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bcaller.call.sources import CountsSource, ReadsSource
from bcaller.count.deep_counter import DeepCounter
from bcaller.evidence.schema import take
from bcaller.formats.genome.alleles import spell, vcf_positions
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.io.remote import Location
from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.models.fraction import alleles
from bcaller.models.fraction.hypotheses import LEAST_FRAGMENTS, LEAST_GAIN
from bcaller.models.fraction.likelihoods import screen
from bcaller.models.fraction.noise import RIVALS
from bcaller.models.fraction.normals import Normals
from bcaller.models.fraction.posteriors import Posteriors, posteriors
from bcaller.models.frequencies import Population
from bcaller.models.genotype.records import MAX_QUAL
from bcaller.native.jit import Array
from bcaller.pileup.alignments import FATES
from bcaller.pileup.tallies import Tallies

if TYPE_CHECKING:
    from bcaller.models.genotype.chunk import Cohort

_FILTERS = ("PASS", "SiteError", *RIVALS)
_HOMOZYGOUS = 0.9  # the fraction from which GT is 1/1
_CARRIED_ODDS = 0.5  # of being germline, if a normal has the allele


class LowFrequencyCaller:
    def __init__(
        self, cohort: "Cohort", normals: Sequence[Location], owned: Regions, min_probability: float
    ) -> None:
        self._cohort, (self._source,) = cohort, cohort.sources
        self._min_probability, self._noise = min_probability, self._source.profile.noise()
        self._normals = Normals(normals, cohort.reference, self._source.profile.filters, owned)

    def lines(self, owned: Regions) -> bytes:
        """The records in regions of one contig."""
        (contig,) = owned.contigs
        rows = alleles.joined([self._candidates(tallies) for tallies in self._tallies(owned)])
        if not len(rows):
            return b""
        rows = take(rows, np.lexsort((rows["key"], vcf_positions(rows))))
        errors, carried = self._normals.inform(contig, rows, self._noise.errors(rows))
        found = posteriors(rows, self._noise, errors, self._germline_odds(contig, rows, carried))
        kept = -np.expm1(found.log_wrong) >= self._min_probability
        return self._records(contig, rows, found)[kept].tobytes()

    def _tallies(self, owned: Regions) -> Iterator[Tallies]:
        source = self._source
        if isinstance(source, CountsSource):
            from bcaller.evidence.columns import stored_tallies  # pyarrow is slow to import

            (span,) = owned.cells(1 << 31)
            for file in source.files:
                if part := file.provenance.owned.within(span) & owned:
                    yield from stored_tallies(file, part)
            return
        assert isinstance(source, ReadsSource)
        fates, profile = np.zeros(len(FATES), np.int64), source.profile
        counter = DeepCounter(source.counter.reads, profile.sample, profile.filters)
        yield from counter.tallies(owned, fates)
        source.note(fates)

    def _candidates(self, tallies: Tallies) -> Array:
        rows = alleles.observed(self._cohort.reference, tallies, LEAST_FRAGMENTS)
        return take(rows, screen(rows, self._noise.errors(rows))[1] > LEAST_GAIN)

    def _germline_odds(self, contig: int, rows: Array, carried: Array) -> Array:
        cohort, places = self._cohort, vcf_positions(rows)
        span = Span(contig, int(places[0]), int(places[-1]) + 2)
        population = Population(cohort.reference, cohort.prior, span, cohort.prior_level)
        odds = population.frequencies(rows).odds()
        odds[carried] = np.maximum(odds[carried], _CARRIED_ODDS)
        ploidy = cohort.ploidies[0].at(contig, places)
        return np.column_stack(
            [
                2 * odds[:, 1] * (ploidy == 2),
                odds[:, 2] * (ploidy == 2) + odds[:, 3] * (ploidy == 1),
            ]
        )

    def _records(self, contig: int, rows: Array, found: Posteriors) -> Text:
        reference = self._cohort.reference
        (refs, alts), real = spell(reference, contig, rows), -np.expm1(found.log_wrong)
        low, fraction, high = (numerals(each, 7) for each in found.fractions)
        passes, depths = real >= 0.5, numerals(rows["depth"])
        genotypes = Text.of(["0/0", "0/1", "1/1"])[
            passes * (1 + (found.fractions[1] >= _HOMOZYGOUS))
        ]
        info = concat(
            *("DP=", depths, ";ERRORS=", numerals(found.expected, 4)),
            *(";PGERM=", numerals(found.germline, 4), where(found.germline > 0.5, ";GERMLINE", "")),
        )
        sample = concat(
            *(genotypes, ":", depths, ":", numerals(rows["ref_count"]), ","),
            *(numerals(rows["alt_count"]), ":", fraction, ":", low, ",", high),
            *(":", numerals(real, 4)),
        )
        quality = np.clip(-10 / np.log(10) * found.log_wrong, 0, MAX_QUAL) + 0.0
        return concat(
            *(reference.names[contig], "\t", numerals(vcf_positions(rows) + 1), "\t.\t"),
            *(refs, "\t", alts, "\t", numerals(quality, 2), "\t"),
            *(Text.of(_FILTERS)[(1 + found.rivals) * ~passes], "\t", info),
            *("\tGT:DP:AD:AF:AFCI:PREAL\t", sample, "\n"),
        )
