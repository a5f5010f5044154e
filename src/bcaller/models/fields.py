"""The filters and fields that models write: what they mean, and those that all compute alike."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.haplotypes.rows import UNKNOWN_MAPPING_QUALITY
from bcaller.native.jit import Array

MAX_GQ, MAX_QUAL = 99, 999
FILTERS = {
    "Ambiguous": "The genotype is likelier wrong than right",
    "Mixture": "The reads of a haploid show this allele in some molecules and not in others",
    "SiteError": "Better explained by an error that repeats at this site, in a minority of reads",
    "StrandBias": "Better explained by an error on one strand",
    "Orientation": "Better explained by DNA damage, seen in one pair orientation",
    "ReadPosition": "Better explained by misaligned or rewritten ends of reads",
    "Mismapped": "Better explained by reads of low mapping quality or with distant mates",
    "ExcessDepth": "Better explained by a duplication that the reference lacks",
    "UnknownLength": "A repeat is longer than in the reference, but no read spans it",
    "NoGenotype": "No read shows an allele of this site, or its alleles cannot be genotyped",
}
FILTER_NAMES = ("PASS", *FILTERS)
PASS, AMBIGUOUS, MIXTURE, SITE_ERROR, NO_GENOTYPE = map(
    FILTER_NAMES.index, ("PASS", "Ambiguous", "Mixture", "SiteError", "NoGenotype")
)
UNKNOWN_LENGTH = FILTER_NAMES.index("UnknownLength")
FILTER_TEXT = Text.of(FILTER_NAMES)


class Field(NamedTuple):
    number: str
    type: str
    meaning: str


COPIES_INFO = {
    "AC": Field("A", "Integer", "Copies of each ALT in the called genotypes"),
    "AN": Field("1", "Integer", "Alleles in the called genotypes"),
}
COMMON_INFO = {
    "DP": Field("1", "Integer", "Fragments over the site, in all samples"),
    "MQ": Field("1", "Float", "Root mean square of their mapping qualities"),
    "SOR": Field("1", "Float", "Strand odds ratio of the ALTs against REF; 0.69 is no bias"),
}
COMMON_FORMAT = {
    "GT": Field("1", "String", "Genotype"),
    "DP": Field("1", "Integer", "Fragments over the site; overlapping mates count once"),
    "AD": Field("R", "Integer", "Fragments that favour each allele"),
    "ADF": Field("R", "Integer", "Those of AD on the forward strand, with half of those on both"),
    "ADR": Field("R", "Integer", "The rest of AD"),
    "FT": Field("1", "String", "The FILTER that this sample alone would give the site"),
    "PS": Field("1", "Integer", "Phase set, named after a position at its start"),
}


def definitions(info: Mapping[str, Field], formats: Mapping[str, Field]) -> list[str]:
    """Header lines for the filters, the common fields and these."""
    lines = ['ALT=<ID=*,Description="Any allele that is not listed">']
    lines += [f'FILTER=<ID={name},Description="{meaning}">' for name, meaning in FILTERS.items()]
    return lines + [
        f'{kind}=<ID={name},Number={number},Type={type_name},Description="{meaning}">'
        for kind, fields in (
            ("INFO", {**COMMON_INFO, **info}),
            ("FORMAT", {**COMMON_FORMAT, **formats}),
        )
        for name, (number, type_name, meaning) in fields.items()
    ]


def phred(probabilities: Array, limit: float) -> Array:
    return -10 * np.log10(np.clip(probabilities, 10 ** (-limit / 10), 1))


def genotype_text(alleles: Array, ploidies: Array, is_phased: Array) -> Text:
    """`alleles` has each record's in turn, and -1 where there is none."""
    numbers = numerals(np.where(alleles < 0, np.nan, alleles))
    unphased = numbers.join(ploidies, "/")
    return where(is_phased, numbers.join(ploidies, "|"), unphased) if is_phased.any() else unphased


class Strands(NamedTuple):
    """Fragments at each site, in one sample or summed over several."""

    ref_forward: Array
    ref_reverse: Array
    alt_forward: Array
    alt_reverse: Array


def review_info(
    depths: Sequence[Array], mapping_qualities: Sequence[Array], strands: Iterable[Strands]
) -> Text:
    """`;MQ=` and `;SOR=` where they are known, from each sample's values.

    SOR is GATK's StrandOddsRatio, over the samples that show an ALT.
    """
    qualities = np.array(mapping_qualities, np.float64)
    weights = np.array(depths) * (qualities != UNKNOWN_MAPPING_QUALITY)
    squares = (weights * qualities**2).sum(0) / np.maximum(weights.sum(0), 1)
    counts = sum(np.array(own) * (own.alt_forward + own.alt_reverse > 0) for own in strands)
    ref, alt = np.diff(np.log(np.reshape(counts, (2, 2, -1)) + 1), axis=1)[:, 0]
    ratios = np.logaddexp(ref - alt, alt - ref) - np.abs(ref) + np.abs(alt)
    return concat(
        concat(";MQ=", numerals(np.sqrt(squares), 1)).only(weights.any(0)),
        concat(";SOR=", numerals(ratios, 2)).only(np.any(counts, axis=0)),
    )


def sample_columns(
    fields: Iterable[Mapping[str, Text]], filters: Sequence[Array], phase_sets: Sequence[Array]
) -> Text:
    """FORMAT and the samples, each after a tab. A cohort gains FT, and a phased record PS."""
    is_phased, is_cohort = np.any(np.array(phase_sets) > 0, axis=0), len(filters) > 1
    columns = []
    for own, own_filters, sets in zip(fields, filters, phase_sets, strict=True):
        keys = "\t" + ":".join(own) + ":FT" * is_cohort
        values = [*own.values(), *[FILTER_TEXT[own_filters]] * is_cohort]
        parts = [part for value in values for part in (":", value)]
        if is_phased.any():
            parts.append(concat(":", numerals(np.where(sets > 0, sets, np.nan))).only(is_phased))
        columns.append(concat("\t", *parts[1:]))
    return concat(keys, where(is_phased, ":PS", ""), *columns)
