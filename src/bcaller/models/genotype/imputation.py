"""A prior for each allele of a phased panel, from the haplotypes that the sample shares nearby."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcaller.models.genotype.constants import Copying
from bcaller.models.genotype.copying import Blocks, copy_haplotypes
from bcaller.models.genotype.matching import best_haplotypes, match_scores, unpack
from bcaller.native.jit import Array

if TYPE_CHECKING:
    from bcaller.prior.schema import Panel

SCOUTS, COPIED = 64, 256  # haplotypes in the first pass, which guides the choice for the second
BLOCK = 2048  # bases
LEAST_SWITCHES = 1.0  # in a centimorgan, however large the panel


class Imputed(NamedTuple):
    """For each allele of the panel."""

    priors: Array  # [allele, copies], given the reads at every other site
    copied: Array  # [allele, 2]: the alleles of a likely pair of haplotypes


def impute(
    panel: "Panel", centimorgans: Array, likelihoods: Array, ploidy: int, constants: Copying
) -> Imputed:
    """`likelihoods` is [allele, copies]; for a haploid sample the last column is unused."""
    frequencies = panel.counts / panel.haplotypes
    redraws = np.where(
        panel.alleles["deleted"] == panel.alleles["inserted"],
        constants.redraw,
        constants.redraw_indels,
    )
    gains = redraws * frequencies + constants.new_carriers / panel.haplotypes
    losses = redraws * (1 - frequencies) + constants.private / np.maximum(panel.counts, 1) ** 1.5
    # [allele, copied, carried], for one haplotype
    one = np.stack([np.column_stack([1 - gains, gains]), np.column_stack([losses, 1 - losses])], 1)
    if ploidy == 1:
        # Two haplotypes that copy apart, each seen through the same reads, are each the one wanted.
        lone = np.einsum("sca,sa->sc", one, likelihoods[:, :2])
        emissions = np.column_stack([lone[:, 0] ** 2, lone[:, 0] * lone[:, 1], lone[:, 1] ** 2])
    else:
        two = np.stack([_sum_of(one[:, a], one[:, b]) for a, b in ((0, 0), (0, 1), (1, 1))], 1)
        emissions = np.einsum("scg,sg->sc", two, likelihoods)

    emissions **= 1 / (1 + constants.shared_reads)
    rate = max(4 * constants.effective_size / 100 / panel.haplotypes, LEAST_SWITCHES)
    chosen, switches = np.arange(panel.haplotypes), rate * centimorgans
    if panel.haplotypes > COPIED:
        chosen = best_haplotypes(_scores(panel, emissions, frequencies), SCOUTS)
        copied = _copy(panel, chosen, switches, emissions)[1]
        partners = 0.98 * copied + 0.02 * frequencies[:, None]
        scores = np.concatenate([_scores(panel, emissions, partner) for partner in partners.T])
        chosen = best_haplotypes(scores, COPIED)
    posteriors, copied = _copy(panel, chosen, switches, emissions)

    shares = posteriors / emissions  # takes each site's own reads back out
    shares /= shares.sum(axis=1, keepdims=True)
    if ploidy == 1:
        alt = shares[:, 1] / 2 + shares[:, 2]
        carried = np.einsum("sc,sca->sa", np.column_stack([1 - alt, alt]), one)
        return Imputed(np.column_stack([carried, np.zeros(len(alt))]), copied)
    return Imputed(np.einsum("sc,scg->sg", shares, two), copied)


def _sum_of(first: Array, second: Array) -> Array:
    """The distribution of the sum of two bits."""
    mixed = first[:, 0] * second[:, 1] + first[:, 1] * second[:, 0]
    return np.column_stack([first[:, 0] * second[:, 0], mixed, first[:, 1] * second[:, 1]])


def _scores(panel: "Panel", emissions: Array, partner: Array) -> Array:
    """How well each haplotype fits, if the sample's other one has each ALT with these chances."""
    with_alt = (1 - partner) * emissions[:, 1] + partner * emissions[:, 2]
    without = (1 - partner) * emissions[:, 0] + partner * emissions[:, 1]
    common = 2 * panel.counts > panel.haplotypes
    positions = panel.alleles["position"]
    return match_scores(panel.bits, panel.haplotypes, positions, np.log(with_alt / without), common)


def _copy(panel: "Panel", chosen: Array, distances: Array, emissions: Array) -> tuple[Array, Array]:
    """The posterior of copying 0, 1 or 2 ALTs at each site, and a likely pair of haplotypes.

    `distances` places the sites by the switches expected before them.
    """
    alleles, counts = unpack(panel.bits, chosen)
    fixed = (counts == len(chosen)).astype(np.int64)
    posteriors, copied = np.eye(3)[2 * fixed], np.column_stack([fixed, fixed])
    varying = np.flatnonzero((counts > 0) & (counts < len(chosen)))
    if len(varying):
        firsts = np.flatnonzero(np.diff(panel.alleles["position"][varying] // BLOCK, prepend=-1))
        edges = np.append(firsts, len(varying))
        middles = np.add.reduceat(distances[varying], firsts) / np.diff(edges)
        switches = np.r_[1, -np.expm1(-np.maximum(np.diff(middles), 1e-5)), 1]
        alleles = alleles[varying]
        posteriors[varying], path = copy_haplotypes(
            Blocks(alleles, emissions[varying], edges, switches)
        )
        copied[varying] = np.take_along_axis(alleles, np.repeat(path, np.diff(edges), axis=0), 1)
    return posteriors, copied
