"""The genotype model's tuned constants. benchmarks/fit_constants.py refits them.

They are passed to the kernels, since numba would freeze globals.
"""

from typing import NamedTuple


class ArtefactRates(NamedTuple):
    """Factors on the frequencies in `evidence.artefacts`, against which profiles are measured."""

    site_error: float = 0.25
    excess_depth: float = 1.0
    strand_bias: float = 1.0
    orientation: float = 2.0
    read_position: float = 1.0
    mismapped: float = 1.0
    reference: float = 30.0  # stray reference reads are commoner than any one wrong allele
    stutter: float = 3e5  # times a stutter's rate squared: repeats differ in how much they stutter


class Paralogs(NamedTuple):
    plain_density: float = 7e-4  # heterozygous SNPs a base
    diverse_density: float = 1.2e-2
    collapsed_density: float = 1.2e-2
    diverse_share: float = 0.01  # of the genome
    collapsed_share: float = 0.002
    gained_share: float = 0.003
    diverse_length: float = 3000.0
    collapsed_length: float = 1000.0
    true_in_collapsed: float = 0.1  # the share of its SNPs that are the sample's own
    plain_in_collapsed: float = 0.05  # and that the copy's reads miss
    shared_reads: float = 1.0  # SNPs this many read lengths apart count as independent
    balance: float = 60.0  # the concentration of a heterozygote's Beta distribution


class Copying(NamedTuple):
    """A copied allele is sometimes wrong, through gene conversion or a lineage the panel lacks."""

    effective_size: float = 50_000.0
    redraw: float = 0.005  # it is then drawn afresh, at the allele's frequency
    redraw_indels: float = 0.02  # which recur, and which panels often get wrong
    new_carriers: float = 0.03  # or gained, as if so many of the panel's haplotypes had it
    private: float = 0.4  # or lost: a singleton is often younger than the shared haplotype
    # The likelihoods' power is 1 / (1 + this): nearby sites share reads, which the model ignores.
    shared_reads: float = 0.18


class Constants(NamedTuple):
    artefacts: ArtefactRates = ArtefactRates()
    paralogs: Paralogs = Paralogs()
    copying: Copying = Copying()


FITTED = Constants()
