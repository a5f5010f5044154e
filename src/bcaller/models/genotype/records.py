"""Sites and their genotypes as lines of VCF."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.formats.vcf.sites import Sites
from bcaller.models.genotype.header import FILTERS
from bcaller.models.genotype.site_calls import SiteCalls, genotype_counts
from bcaller.native.jit import Array

MAX_GQ, MAX_QUAL = 99, 999
FILTER_NAMES = ("PASS", *FILTERS)
_FILTERS, _SEPARATORS, _PHASE_SET = map(Text.of, (FILTER_NAMES, "/|", ["", ":PS"]))


class Annotations(NamedTuple):
    qualities: Array
    filters: Array  # indexes into FILTER_NAMES
    priors: Array  # for each ALT; NaN if unknown


class AltValues(NamedTuple):
    """One sample's further values for each ALT."""

    thetas: Array
    dosages: Array | None = None  # with a haplotype prior


def phred(probabilities: Array, limit: float) -> Array:
    return -10 * np.log10(np.clip(probabilities, 10 ** (-limit / 10), 1))


def allele_copies(sites: Sites, calls: Array) -> Array:
    """For each ALT, its copies in one sample's genotypes."""
    numbers = np.arange(len(sites.alleles)) - np.repeat(sites.firsts, sites.sizes) + 1
    first, second, ploidy = (
        np.repeat(calls[name], sites.sizes) for name in ("first", "second", "ploidy")
    )
    return (first == numbers).astype(np.int64) + ((second == numbers) & (ploidy == 2))


def genotype_text(calls: Array) -> Text:
    first, second = (
        numerals(np.where(calls[name] < 0, np.nan, calls[name])) for name in ("first", "second")
    )
    diploid, separators = calls["ploidy"] == 2, _SEPARATORS[1 * (calls["phase_set"] > 0)]
    return concat(first, separators.only(diploid), second.only(diploid))


def _list(values: Array, sizes: Array, known: Array, places: int = 0) -> Text:
    lists = numerals(values, places).join(sizes, ",")
    return lists if known.all() else where(known, lists, ".")


def _has_alt(sites: Sites) -> Array:
    """A requested record may have `.` for its ALT, and then no field can have a value for it."""
    return ~sites.alts[sites.firsts].equals(".")


def _sample_column(sites: Sites, own: SiteCalls, values: AltValues, phased: Array) -> Text:
    calls, genotypes = own.calls, genotype_counts(sites.sizes, own.calls["ploidy"])
    called = calls["first"] >= 0
    fields = [
        genotype_text(calls),
        numerals(phred(calls["wrong"], MAX_GQ)),
        numerals(calls["depth"]),
        _list(own.allele_depths, sites.sizes + 1, _has_alt(sites)),
        _list(own.costs, genotypes, called),
        _list(own.probabilities, genotypes, called, 4),
        numerals(values.thetas, 6).join(sites.sizes, ","),
    ]
    if values.dosages is not None:
        fields += [
            _list(values.dosages, sites.sizes, called, 3),
            numerals(called & (calls["depth"] == 0)),
        ]
    parts: list[Text | str] = ["\t", fields[0]]
    parts += (part for field in fields[1:] for part in (":", field))
    if phased.any():
        sets = numerals(np.where(calls["phase_set"] > 0, calls["phase_set"], np.nan))
        parts.append(concat(":", sets).only(phased))
    return concat(*parts)


def record_lines(
    contig_name: str,
    sites: Sites,
    notes: Annotations,
    samples: Sequence[SiteCalls],
    values: Sequence[AltValues],
) -> Text:
    """A line for each site, with its ending."""
    calls = [sample.calls for sample in samples]
    phased = np.any([each["phase_set"] > 0 for each in calls], axis=0)
    counts = np.sum([allele_copies(sites, each) for each in calls], axis=0)
    totals = np.sum([each["ploidy"] * (each["first"] >= 0) for each in calls], axis=0)
    has_prior = np.logical_or.reduceat(~np.isnan(notes.priors), sites.firsts)
    columns = (_sample_column(sites, *each, phased) for each in zip(samples, values, strict=True))
    return concat(
        sites.columns(contig_name),
        "\t",
        numerals(notes.qualities, 2),
        "\t",
        _FILTERS[notes.filters],
        "\t",
        concat("AC=", numerals(counts).join(sites.sizes, ","), ";").only(_has_alt(sites)),
        "AN=",
        numerals(totals),
        ";DP=",
        numerals(np.sum([each["depth"] for each in calls], axis=0)),
        concat(";PRIOR=", numerals(notes.priors, 1).join(sites.sizes, ",")).only(has_prior),
        "\tGT:GQ:DP:AD:PL:GP:THETA" + ("" if values[0].dosages is None else ":DS:IMP"),
        _PHASE_SET[1 * phased],
        *columns,
        "\n",
    )
