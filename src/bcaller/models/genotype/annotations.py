"""QUAL, FILTER and the prior of each site, from all the samples' calls there."""

from collections.abc import Sequence

import numpy as np

from bcaller.evidence.artefacts import ARTEFACTS
from bcaller.formats.vcf.sites import Sites
from bcaller.models.fields import (
    AMBIGUOUS,
    FILTER_NAMES,
    MAX_QUAL,
    MIXTURE,
    NO_GENOTYPE,
    PASS,
    UNKNOWN_LENGTH,
    phred,
)
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.models.genotype.records import Annotations, allele_copies, is_called
from bcaller.models.genotype.sample import Sample
from bcaller.models.genotype.site_calls import SiteCalls
from bcaller.native.jit import Array

_DOUBTED = 0.05
_ARTEFACT_FILTERS = np.array([FILTER_NAMES.index(name) for name in ARTEFACTS])


def carries_alt(sites: Sites, own: SiteCalls) -> Array:
    """Whether the sample has one of each site's own alleles, `*` aside."""
    copies = allele_copies(sites, own.calls) * (sites.alleles["key"] >= 0)
    return np.add.reduceat(copies, sites.firsts) > 0


def _own_filters(sites: Sites, genotypes: Genotypes, own: SiteCalls) -> Array:
    filters, is_carried = np.where(is_called(own.calls), PASS, NO_GENOTYPE), carries_alt(sites, own)
    owners = np.repeat(np.arange(len(sites)), sites.sizes)[own.rows >= 0]
    calls, notes = (
        each[own.rows[own.rows >= 0]] for each in (genotypes.calls, genotypes.likelihoods.notes)
    )
    rejected = calls["rejected"] & ~is_carried[owners]
    causes = np.where(notes["may_be_mixed"], MIXTURE, _ARTEFACT_FILTERS[notes["artefact"]])
    filters[owners[rejected]] = causes[rejected]
    # A polyploid's dosage is often in doubt when the allele is not.
    is_present = (own.calls["ploidy"] > 2) & (own.calls["reference"] < _DOUBTED)
    is_sure = is_carried & ((own.calls["wrong"] < 0.5) | is_present)
    filters[is_carried & ~is_sure] = AMBIGUOUS
    is_unspanned = genotypes.rows["is_unspanned"][own.rows[own.rows >= 0]]
    filters[owners[is_unspanned & (calls["copies"] > 0)]] = UNKNOWN_LENGTH
    filters[owners[(calls["mixed"] > 0.5) & ~is_sure[owners]]] = MIXTURE
    return filters


def annotate(
    sites: Sites,
    samples: Sequence[Sample],
    genotypes: Sequence[Genotypes],
    calls: Sequence[SiteCalls],
) -> Annotations:
    """A site passes if any sample's ALT call is probably right, or if nothing is amiss in any."""
    own_filters = [_own_filters(sites, *each) for each in zip(genotypes, calls, strict=True)]
    filters, priors = np.full(len(sites), NO_GENOTYPE), np.full(len(sites.alleles), np.nan)
    for reason in (
        PASS,
        *_ARTEFACT_FILTERS,
        AMBIGUOUS,
        UNKNOWN_LENGTH,
        MIXTURE,
    ):  # the last that applies
        filters[np.any(np.array(own_filters) == reason, axis=0)] = reason
    for sample, own, reasons in zip(samples, calls, own_filters, strict=True):
        filters[(reasons == PASS) & carries_alt(sites, own)] = PASS
        priors[own.rows >= 0] = sample.frequencies.of(own.rows[own.rows >= 0]).heterozygote_costs()
    qualities = np.sum([phred(own.calls["reference"], MAX_QUAL) for own in calls], axis=0)
    return Annotations(np.minimum(qualities, MAX_QUAL), filters, own_filters, priors)
