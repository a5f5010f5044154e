"""Fit the rates of alleles that the sources lack. docs/prior.md gives the model."""

from collections.abc import Callable

import h5py
import numpy as np

from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array
from bcaller.prior.schema import DEFAULT_HETEROZYGOSITY, DEFAULT_NOVELTY
from bcaller.prior.survey import Survey

_DEFAULT_BASES = 2000  # the weight of the default heterozygosity and novelty
_BORROWED_SITES = 5.0  # the weight of a broader class's rate in a narrower one's
_LEAST_VARIANCE = 1e-4
_LARGEST_TOTAL = 1e4  # as the survey leaves out rarer alleles
_LEAST_NOVELTY = 1e-4
_C, _G = 1, 2

# From each window's observed and expected SNPs to its gamma prior, if there are enough of them.
Learner = Callable[[Survey, Array], Array | None]


def write_rates(
    file: h5py.File, survey: Survey, measured: bool, contigs: int, learner: Learner | None
) -> None:
    """`measured` says whether the surveyed alleles have real frequencies."""
    windows, triplets = survey.windows, fit_triplets(survey.changes, survey.occurrences)
    weights = triplets.sum(axis=3)
    weights[:, N] = 0
    predicted = np.concatenate([np.zeros(0), *survey.weigh(weights)])
    # Watterson: the number of sites grows with the logarithm of the sample.
    effort = np.log(windows["total"].astype(np.float64).clip(1, _LARGEST_TOTAL)) + np.euler_gamma
    snps, coding = windows["snps"].astype(np.float64), windows["coding"]
    snp_factors, snp_backgrounds = fit_factors(snps, predicted * effort, coding)
    indel_factors, indel_backgrounds = fit_factors(
        windows["indels"], windows["bases"] * effort, coding
    )
    # Not for indels: it would learn their repeats, which `call` already weighs site by site.
    means = _expected(snps, predicted * effort) * snp_backgrounds[coding]
    priors = learner(survey, np.column_stack([snps.sum(axis=1), means])) if learner else None
    if priors is not None:
        shapes, ratios = priors.T
        snp_factors = snp_backgrounds[coding] * ratios * _shrink(snps, means * ratios, 1 / shapes)
    group = file.create_group("rates")
    columns = {name: windows[name] for name in ("start", "end", "coding", "total")}
    columns |= {"snp_factor": snp_factors, "indel_factor": indel_factors}
    for name, values in columns.items():
        stored = values.astype("<f4") if values.dtype.kind == "f" else values
        group.create_dataset(name, data=stored, compression="gzip", shuffle=True)
    group["contig_rows"] = np.searchsorted(windows["contig"], np.arange(contigs + 1))
    group["triplets"] = triplets
    group["backgrounds"] = np.array([snp_backgrounds, indel_backgrounds])
    heterozygosity, novelty = DEFAULT_HETEROZYGOSITY, DEFAULT_NOVELTY
    if measured:
        heterozygosity, novelty = fit_diversity(survey.spectrum, survey.occurrences[:, :N].sum())
    group.attrs.update(heterozygosity=heterozygosity, novelty=novelty, learned=priors is not None)


def fit_diversity(spectrum: Array, bases: int) -> tuple[float, float]:
    """Heterozygosity a base, and the share of it that lies in alleles not yet seen."""
    sites, heterozygous = spectrum
    assumed = DEFAULT_HETEROZYGOSITY * _DEFAULT_BASES
    whole = heterozygous.sum() + assumed
    # Good-Turing takes the singletons' share. A panel that was cut at k copies lacks about the
    # share of those from k up to 2k.
    rarest = 1 + int(np.argmax(sites[1:-1] >= sites[1:-1].max() / 2))
    unseen = heterozygous[:-1][rarest : 2 * rarest].sum() + DEFAULT_NOVELTY * assumed
    return whole / (bases + _DEFAULT_BASES), max(unseen / whole, _LEAST_NOVELTY)


def fit_triplets(changes: Array, occurrences: Array) -> Array:
    """Relative rates by base before, base, base after and ALT."""
    seen, places = changes[:N, :N, :N].astype(np.float64), occurrences[:N, :N, :N, None] + 0.5
    # Reversing a base's axis complements it.
    seen, places = (each + np.flip(each).swapaxes(0, 2) for each in (seen, places))
    before, base, after, alt = np.indices(seen.shape)
    places = places * (base != alt)
    in_cpg = ((base == _C) & (after == _G)) | ((before == _C) & (base == _G))
    change = base * 4 + alt
    rates = (base != alt) * (seen.sum() + 1) / places.sum()
    triplet = np.arange(seen.size).reshape(seen.shape)
    for classes in (np.abs(base - alt) == 2, change, change * 2 + in_cpg, triplet):
        members = classes.ravel().astype(np.int64)
        rates *= _ratio(*(np.bincount(members, each.ravel()) for each in (seen, rates * places)))[
            members
        ].reshape(seen.shape)
    weights = places.max(axis=3, keepdims=True)
    sums = rates * weights / (rates * weights).sum() * weights.sum()
    for axis in range(3):
        sums, weights = (
            np.concatenate([each, each.sum(axis, keepdims=True)], axis) for each in (sums, weights)
        )
    return sums / weights


def fit_factors(sites: Array, exposure: Array, coding: Array) -> tuple[Array, Array]:
    """Each window's relative rate, and the backgrounds outside and inside coding regions.

    `sites` has a column of rarer sites and one of the others. Their sums are Poisson around rates
    that are gamma around their background, with a variance from the method of moments.
    """
    sites = sites.astype(np.float64)
    factors, backgrounds = np.ones(len(sites)), np.ones(2)
    if not exposure.any():
        return factors, backgrounds
    expected = _expected(sites, exposure)
    for kind in (0, 1):
        rows = coding == kind
        if not expected[rows].any():
            continue
        if not rows.all():
            backgrounds[kind] = _ratio(sites[rows].sum(), expected[rows].sum())
        counts, means = sites[rows].sum(axis=1), expected[rows] * backgrounds[kind]
        variance = (((counts - means) ** 2).sum() - counts.sum()) / (means**2).sum()
        variance = max(variance, _LEAST_VARIANCE)
        factors[rows] = backgrounds[kind] * _shrink(sites[rows], means, variance)
    return factors, backgrounds


def _expected(sites: Array, exposure: Array) -> Array:
    return exposure * sites.sum() / (exposure.sum() or 1)


def _shrink(sites: Array, means: Array, variance: Array | float) -> Array:
    """Each window's rate over its prior mean. `variance` is that of this ratio, in the prior."""
    excess = (sites.sum(axis=1) - means) / (means + 1 / variance)
    return 1 + excess * _lasting(sites, means, variance)


def _lasting(sites: Array, means: Array, variance: Array | float) -> float:
    """The share of the variance that rare and common sites have in common.

    The rest is the luck of each window's genealogy, which says nothing about new alleles.
    """
    if not sites.any(axis=0).all():
        return 1.0
    rare, common = (sites * means.sum() / sites.sum(axis=0) - means[:, None]).T
    return float(np.clip((rare * common).sum() / (means**2 * variance).sum(), 0, 1))


def _ratio(seen: Array, expected: Array) -> Array:
    return (seen + _BORROWED_SITES) / (expected + _BORROWED_SITES)
