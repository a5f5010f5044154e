"""Alleles and their fractions as lines of VCF. Each ALT has its own."""

from collections.abc import Sequence

import numpy as np

from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.formats.vcf.sites import Sites, spread
from bcaller.haplotypes.classes import PHRED
from bcaller.models import fields
from bcaller.models.fields import FILTER_TEXT, MAX_QUAL, NO_GENOTYPE, PASS, Field, Strands
from bcaller.models.fraction.sample import SampleCalls
from bcaller.native.jit import Array

_HOMOZYGOUS = 0.9  # the fraction from which GT is 1/1
_INFO = {
    "AF": Field("A", "Float", "The mean of the samples' AF"),
    "ERRORS": Field("A", "Float", "Fragments that errors alone are expected to give the ALT"),
}
_GERMLINE_INFO = {
    "PGERM": Field(
        "A", "Float", "Posterior probability that the ALT is inherited; the samples' highest"
    ),
    "GERMLINE": Field("0", "Flag", "The ALT is likelier inherited than not"),
}
_FORMAT = {
    "DP": Field("1", "Integer", "Fragments that show this allele or another"),
    "AF": Field(
        "A", "Float", "Fraction of molecules with the ALT: the posterior median, errors aside"
    ),
    "AFCI": Field("2", "Float", "95% credible interval of AF"),
    "PREAL": Field("A", "Float", "Posterior probability that the ALT is no error or artefact"),
}
_GT = Field("1", "String", "0/1 for any fraction under 0.9, and 1/1 from there")
DEFINITIONS = fields.definitions(_INFO | _GERMLINE_INFO, _FORMAT | {"GT": _GT})
POOL_DEFINITIONS = fields.definitions(_INFO | fields.COPIES_INFO, _FORMAT)


def _copies(own: SampleCalls, is_pool: bool) -> tuple[Array, Array]:
    """How many alleles GT has, and how many of them are the ALT."""
    fractions = own.found.fractions[1]
    if not is_pool:
        return np.full(len(fractions), 2), own.is_called * (1 + (fractions >= _HOMOZYGOUS))
    ploidies = np.maximum(own.ploidies, 1)
    return ploidies, own.is_called * np.rint(fractions * ploidies).clip(1).astype(np.int64)


def _strands(rows: Array) -> Strands:
    counts = np.column_stack([rows["ref_count"], rows["alt_count"]])
    forward = np.rint(counts * rows["forward_shares"])
    return Strands(*np.stack([forward, counts - forward], -1).reshape(-1, 4).T)


def _pair(first: Array, second: Array, places: int = 0) -> Text:
    return concat(numerals(first, places), ",", numerals(second, places))


def _sample_fields(own: SampleCalls, phase_sets: Array, is_pool: bool) -> dict[str, Text]:
    rows, (ploidies, copies), strands = own.rows, _copies(own, is_pool), _strands(own.rows)
    is_covered = rows["depth"] > 0
    alleles = spread(copies - ploidies, ploidies) >= 0
    alleles = np.where(np.repeat(is_covered, ploidies), alleles, -1)
    low, fraction, high = np.where(is_covered, own.found.fractions, np.nan)
    return {
        "GT": fields.genotype_text(alleles, ploidies, phase_sets > 0),
        "DP": numerals(rows["fragments"]),
        "AD": _pair(rows["ref_count"], rows["alt_count"]),
        "AF": numerals(fraction, 7),
        "AFCI": _pair(low, high, 7),
        "PREAL": numerals(np.where(is_covered, own.probabilities, np.nan), 4),
        "ADF": _pair(strands.ref_forward, strands.alt_forward),
        "ADR": _pair(strands.ref_reverse, strands.alt_reverse),
    }


def _info(samples: Sequence[SampleCalls], is_pool: bool) -> Text:
    depths = np.array([own.rows["fragments"] for own in samples])
    expected = np.sum([own.found.expected for own in samples], axis=0)
    covering = (depths > 0).sum(0)
    fractions = (np.array([own.found.fractions[1] for own in samples]) * (depths > 0)).sum(0)
    if is_pool:
        ploidies, copies = (
            np.array([_copies(own, True) for own in samples]) * (depths > 0)[:, None]
        ).sum(0)
        own_info = concat(";AC=", numerals(copies), ";AN=", numerals(ploidies))
    else:
        germline = np.max([own.found.germline for own in samples], axis=0)
        own_info = concat(";PGERM=", numerals(germline, 4), where(germline > 0.5, ";GERMLINE", ""))
    return concat(
        *("DP=", numerals(depths.sum(0)), ";ERRORS=", numerals(expected, 4), own_info),
        concat(";AF=", numerals(fractions / np.maximum(covering, 1), 7)).only(covering > 0),
        fields.review_info(
            list(depths),
            [own.rows["mapping_quality"] for own in samples],
            (_strands(own.rows) for own in samples),
        ),
    )


def site_filters(samples: Sequence[SampleCalls]) -> Array:
    """A site passes if any sample has the allele, or if no sample's fragments need explaining."""
    own = np.array([each.filters() for each in samples])
    filters = np.where(own == NO_GENOTYPE, PASS, own).max(0)
    filters[(own == NO_GENOTYPE).all(0)] = NO_GENOTYPE
    is_called = np.array([each.is_called for each in samples])
    return np.where((is_called & (own == PASS)).any(0), PASS, filters)


def record_lines(
    contig_name: str,
    sites: Sites,
    samples: Sequence[SampleCalls],
    phase_sets: Sequence[Array],
    is_pool: bool,
) -> Text:
    quality = np.clip(PHRED * np.sum([own.found.log_wrong for own in samples], axis=0), 0, MAX_QUAL)
    written = (_sample_fields(*each, is_pool) for each in zip(samples, phase_sets, strict=True))
    return concat(
        *(sites.columns(contig_name), "\t", numerals(quality + 0.0, 2), "\t"),
        *(FILTER_TEXT[site_filters(samples)], "\t", _info(samples, is_pool)),
        fields.sample_columns(written, [own.filters() for own in samples], phase_sets),
        "\n",
    )
