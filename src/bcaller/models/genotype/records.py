"""Sites and their genotypes as lines of VCF."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.formats.vcf.sites import Sites
from bcaller.models import fields
from bcaller.models.fields import FILTER_TEXT, MAX_GQ, Field, Strands, genotype_text, phred
from bcaller.models.genotype.site_calls import ALL_STRANDS, FORWARD, SiteCalls
from bcaller.native.jit import Array

_INFO = fields.COPIES_INFO | {
    "AF": Field("A", "Float", "AC over AN"),
    "PRIOR": Field(
        "A", "Float", "Phred-scaled prior odds of a heterozygote, from rates and frequencies"
    ),
    "END": Field("1", "Integer", "Last position of a reference block"),
}
_FORMAT = {
    "GQ": Field("1", "Integer", "Phred-scaled posterior probability that the genotype is wrong"),
    "PL": Field("G", "Integer", "Phred-scaled genotype likelihoods, free of any prior"),
    "GP": Field("G", "Float", "Posterior probability of each genotype"),
    "AF": Field("A", "Float", "Each ALT's share of AD"),
    "THETA": Field(
        "A", "Float", "For SNPs, the beta model's estimator. It is no allele fraction: see AF"
    ),
    "DS": Field("A", "Float", "Expected copies of each ALT"),
    "IMP": Field("1", "Integer", "1 if no read covers the site, so that the genotype is imputed"),
    "MIN_DP": Field("1", "Integer", "Least depth in a reference block"),
}
DEFINITIONS = fields.definitions(_INFO, _FORMAT)


class Annotations(NamedTuple):
    qualities: Array
    filters: Array  # indexes into FILTER_NAMES
    sample_filters: Sequence[Array]
    priors: Array  # for each ALT; NaN if unknown


class AltValues(NamedTuple):
    """One sample's further values for each ALT."""

    thetas: Array
    dosages: Array | None = None  # with a haplotype prior


def is_called(calls: Array) -> Array:
    return calls["alleles"][:, 0] >= 0


def _written_alleles(calls: Array) -> tuple[Array, Array]:
    """Each site's in turn, and how many it has. A sample with no copy has one `.`."""
    sizes = np.maximum(calls["ploidy"], 1).astype(np.int64)
    most = int(sizes.max(initial=1))
    return calls["alleles"][:, :most][np.arange(most) < sizes[:, None]], sizes


def allele_copies(sites: Sites, calls: Array) -> Array:
    """For each ALT, its copies in one sample's genotypes."""
    alleles, sizes = _written_alleles(calls)
    places = np.repeat(sites.firsts, sizes) + alleles - 1
    return np.bincount(places[alleles > 0], minlength=len(sites.alleles))


def _ref_places(sites: Sites) -> Array:
    return sites.firsts + np.arange(len(sites))


def alt_depths(sites: Sites, own: SiteCalls) -> Array:
    return np.delete(own.allele_depths[:, ALL_STRANDS], _ref_places(sites))


def _strands(sites: Sites, own: SiteCalls) -> Strands:
    depths, refs = own.allele_depths, _ref_places(sites)
    by_strand = np.column_stack([depths[:, FORWARD], depths[:, ALL_STRANDS] - depths[:, FORWARD]])
    alts = np.delete(by_strand, refs, axis=0) * (sites.alleles["key"] >= 0)[:, None]
    return Strands(*np.nan_to_num(np.c_[by_strand[refs], np.add.reduceat(alts, sites.firsts)]).T)


def _list(values: Array, sizes: Array, known: Array, places: int = 0) -> Text:
    lists = numerals(values, places).join(sizes, ",")
    return lists if known.all() else where(known, lists, ".")


def _has_alt(sites: Sites) -> Array:
    """A requested record may have `.` for its ALT, and then no field can have a value for it."""
    return ~sites.alts[sites.firsts].equals(".")


def _sample_fields(sites: Sites, own: SiteCalls, values: AltValues) -> dict[str, Text]:
    calls, called, has_alt = own.calls, is_called(own.calls), _has_alt(sites)
    depths, forward = own.allele_depths.T
    shown = np.add.reduceat(depths, _ref_places(sites))
    fractions = alt_depths(sites, own) / np.repeat(np.maximum(shown, 1), sites.sizes)
    has_strands = has_alt & ~np.isnan(forward[_ref_places(sites)])
    written = {
        "GT": genotype_text(*_written_alleles(calls), calls["phase_set"] > 0),
        "GQ": numerals(phred(calls["wrong"], MAX_GQ)),
        "DP": numerals(calls["depth"]),
        "AD": _list(depths, sites.sizes + 1, has_alt),
        "PL": _list(own.costs, calls["genotypes"], called),
        "GP": _list(own.probabilities, calls["genotypes"], called, 4),
        "THETA": numerals(values.thetas, 6).join(sites.sizes, ","),
    }
    if values.dosages is not None:
        written["DS"] = _list(values.dosages, sites.sizes, called, 3)
        written["IMP"] = numerals(called & (calls["depth"] == 0))
    return written | {
        "AF": _list(fractions, sites.sizes, has_alt & (shown > 0), 4),
        "ADF": _list(forward, sites.sizes + 1, has_strands),
        "ADR": _list(depths - forward, sites.sizes + 1, has_strands),
    }


def _info(sites: Sites, samples: Sequence[SiteCalls], priors: Array) -> Text:
    calls, has_alt = [sample.calls for sample in samples], _has_alt(sites)
    counts = np.sum([allele_copies(sites, each) for each in calls], axis=0)
    totals = np.sum([each["ploidy"] * is_called(each) for each in calls], axis=0)
    frequencies = counts / np.repeat(np.maximum(totals, 1), sites.sizes)
    depths = [each["depth"] for each in calls]
    has_prior = np.logical_or.reduceat(~np.isnan(priors), sites.firsts)
    return concat(
        concat("AC=", numerals(counts).join(sites.sizes, ","), ";").only(has_alt),
        *("AN=", numerals(totals), ";DP=", numerals(np.sum(depths, axis=0))),
        concat(";PRIOR=", numerals(priors, 1).join(sites.sizes, ",")).only(has_prior),
        concat(";AF=", numerals(frequencies, 6).join(sites.sizes, ",")).only(
            has_alt & (totals > 0)
        ),
        fields.review_info(
            depths,
            [each["mapping_quality"] for each in calls],
            (_strands(sites, own) for own in samples),
        ),
    )


def record_lines(
    contig_name: str,
    sites: Sites,
    notes: Annotations,
    samples: Sequence[SiteCalls],
    values: Sequence[AltValues],
) -> Text:
    """A line for each site, with its ending."""
    written = (_sample_fields(sites, *each) for each in zip(samples, values, strict=True))
    phase_sets = [sample.calls["phase_set"] for sample in samples]
    return concat(
        *(sites.columns(contig_name), "\t", numerals(notes.qualities, 2), "\t"),
        *(FILTER_TEXT[notes.filters], "\t", _info(sites, samples, notes.priors)),
        fields.sample_columns(written, notes.sample_filters, phase_sets),
        "\n",
    )
