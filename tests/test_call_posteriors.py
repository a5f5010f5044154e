"""The genotype kernels against slow, obvious versions."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_loci import genotypes_of

from bcaller.evidence.schema import Evidence
from bcaller.formats.genome.alleles import plain
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.sites import Sites
from bcaller.haplotypes.rows import ROW
from bcaller.models import frequencies
from bcaller.models.frequencies import Frequencies
from bcaller.models.genotype.clusters import clustered
from bcaller.models.genotype.genotypes import MIXTURE, genotype
from bcaller.models.genotype.likelihoods import NOTE, PLAIN, ROBUST, Likelihoods
from bcaller.models.genotype.phase import phase_by_reads
from bcaller.models.genotype.site_calls import call_sites
from bcaller.pileup.repeats import SNP_RATE


class Locus:
    """Two SNPs at each of some positions, on random haplotypes with random likelihoods."""

    def __init__(self, seed, positions, ploidy):
        chance, self.ploidy = np.random.default_rng(seed), ploidy
        positions = min(positions, 2) if ploidy > 2 else positions
        every = list(itertools.product(range(3), repeat=positions))
        lone = [each for each in every if np.count_nonzero(each) <= 1]
        self.haplotypes = lone + [
            each for each in every if each not in lone and chance.random() < 0.3
        ]
        self.alleles = list(itertools.product(range(positions), (1, 2)))
        rows = np.zeros(len(self.alleles), ROW)
        for row, (position, base) in zip(rows, self.alleles, strict=True):
            row["key"], row["position"] = (position + 10) << 32 | 1 << 31 | base, position + 10
            row["carriers"] = sum(
                1 << number for number, each in enumerate(self.haplotypes) if each[position] == base
            )
        rows["locus"], rows["haplotypes"] = rows["key"][0], len(self.haplotypes)
        rows["deleted"], rows["inserted"], rows["depth"], rows["ref_counts"] = 1, 1, 9, 1
        rows["rate"] = SNP_RATE
        self.listed = genotypes_of(len(self.haplotypes), max(ploidy, 2))
        self.costs = chance.uniform(0, 90, (len(self.listed), 2)).astype(np.float32)
        self.odds = 10 ** chance.uniform(-5, 0.5, (len(rows), max(ploidy, 2) + 1))
        likelihoods = Likelihoods(rows, np.zeros(len(rows), NOTE), self.costs)
        self.genotypes = genotype(likelihoods, self.odds, np.full(len(rows), ploidy))

    def carried(self, members, allele):
        return [self.haplotypes[each][allele[0]] == allele[1] for each in members[: self.ploidy]]

    def posteriors(self, column):
        weights = {}
        for members, cost in zip(self.listed, self.costs[:, column].tolist(), strict=True):
            if self.ploidy == 1 and len(set(members)) > 1:
                continue
            weight, earlier = len(set(itertools.permutations(members))), []
            for allele, odds in zip(self.alleles, self.odds, strict=True):
                if any(pattern := self.carried(members, allele)):
                    weight *= clustered(odds[sum(pattern)], pattern in earlier)
                    earlier.append(pattern)
            weights[members] = weight * 10 ** (-cost / 10)
        whole = sum(weights.values())
        return {members: weight / whole for members, weight in weights.items()}

    def dosages(self, column):
        table = np.zeros(self.odds.shape)
        for members, share in self.posteriors(column).items():
            for number, allele in enumerate(self.alleles):
                table[number, sum(self.carried(members, allele))] += share
        return table

    def mixed(self, column):
        """For a haploid: the posterior that one of two haplotypes in the reads has each allele."""
        if self.ploidy > 1:
            return np.zeros(len(self.alleles))
        has = np.array(
            [[each[at] == base for at, base in self.alleles] for each in self.haplotypes]
        )
        priors = [
            math.prod(clustered(odds, at) for at, odds in enumerate(self.odds[own, 1]))
            for own in has
        ]
        weights = np.array(
            [min(priors[a], priors[b]) * (1 if a == b else MIXTURE) for a, b in self.listed]
        ) * 10 ** (-self.costs[:, column].astype(float) / 10)
        return weights @ np.array([has[a] != has[b] for a, b in self.listed]) / weights.sum()

    def best_copies(self, column):
        table = self.dosages(column)
        options = [
            ([sum(self.carried(members, allele)) for allele in self.alleles], share)
            for members, share in self.posteriors(column).items()
            if share >= 1e-6
        ]
        return max(options, key=lambda o: table[range(len(table)), o[0]].sum() + o[1] / 1000)[0]


loci = st.builds(Locus, st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 4))


@given(loci)
def test_posteriors_dosages_and_calls(locus):
    _, calls, dosages, posteriors = locus.genotypes
    slow = locus.posteriors(ROBUST)
    assert posteriors == pytest.approx([slow.get(each, 0) for each in locus.listed], rel=1e-4)
    assert dosages == pytest.approx(locus.dosages(ROBUST), rel=1e-4)
    assert calls["copies"].tolist() == locus.best_copies(ROBUST)
    assert calls["mixed"] == pytest.approx(locus.mixed(ROBUST), rel=1e-4)
    shown = (np.array(locus.best_copies(PLAIN)) > 0) | (locus.mixed(PLAIN) > 0.5)
    assert calls["rejected"].tolist() == (shown & (calls["copies"] == 0)).tolist()


@given(loci, st.sampled_from([[1], [2], [1, 2], [2, 1]]))
def test_a_site_sums_its_locus(locus, bases):
    """The site is the first position. A base that it does not list counts as REF."""
    alleles, text = plain(locus.genotypes.rows)[[base - 1 for base in bases]], Text.of(["."])
    sites = Sites(
        np.array([10]), text, text, np.array([len(bases)]), Text.of("A" * len(bases)), alleles
    )
    phase, ploidy = phase_by_reads(locus.genotypes), locus.ploidy
    out = call_sites(sites, locus.genotypes, phase, Evidence().blocks, np.array([ploidy]))

    def at_site(members):
        shown = (locus.haplotypes[each][0] for each in members[:ploidy])
        return tuple(sorted(bases.index(base) + 1 if base in bases else 0 for base in shown))

    shares, costs = defaultdict(float), defaultdict(list)
    for members, share in locus.posteriors(ROBUST).items():
        shares[at_site(members)] += share
        others = [each for each in locus.alleles if each[0] or each[1] not in bases]
        neighbours = sum(any(locus.carried(members, allele)) for allele in others)
        charge = -10 * np.log10(clustered(SNP_RATE, 1)) * neighbours
        costs[at_site(members)].append(locus.costs[locus.listed.index(members), PLAIN] + charge)
    order, (call,) = genotypes_of(len(bases) + 1, ploidy), out.calls
    least = np.array([min(costs[each]) for each in order])
    called = at_site(locus.genotypes.calls[0]["haplotypes"])
    assert out.costs == pytest.approx(least - least.min(), abs=1e-3)
    assert out.probabilities == pytest.approx([shares[each] for each in order], rel=1e-4)
    assert tuple(sorted(call["alleles"][:ploidy])) == called
    unmixed = 1 - locus.genotypes.calls["mixed"][call["row"]]
    assert call["wrong"] == pytest.approx(1 - shares[called] * unmixed, abs=1e-5)
    assert call["reference"] == pytest.approx(shares[order[0]] * unmixed, rel=1e-4)


@given(st.floats(1e-7, 1e-2), st.integers(0, 5000), st.floats(0, 1), st.integers(1, 12))
def test_odds_are_the_dirichlet_multinomials(rate, total, frequency, ploidy):
    count = round(total * frequency)
    alt, ref = count + rate, total - count + 1

    def draws(alts):
        """The chance of one ordered sample, up to a constant: a ratio of Beta functions."""
        return math.prod(
            [alt + each for each in range(alts)] + [ref + each for each in range(ploidy - alts)]
        )

    panel = [np.array([float(each)]) for each in (count, total)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frequencies, "INBREEDING", 0)
        (odds,) = Frequencies(np.array([rate]), *panel, *np.zeros((2, 1))).odds(np.array([ploidy]))
    expected = [draws(copies) / draws(0) for copies in range(ploidy + 1)]
    assert odds[: ploidy + 1] == pytest.approx(expected, rel=1e-6, abs=0)
