"""The genotype kernels against slow, obvious versions."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bcaller.evidence.schema import BLOCK, PLAIN, ROBUST, ROW, SNP_RATE, Evidence, clustered
from bcaller.formats.genome.alleles import plain
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.sites import Sites
from bcaller.models import frequencies
from bcaller.models.frequencies import Frequencies
from bcaller.models.genotype.genotypes import LONE, MIXTURE, genotype
from bcaller.models.genotype.phase import phase_by_reads
from bcaller.models.genotype.site_calls import call_sites


def pairs_of(count, ploidy=2):
    """In VCF order."""
    return [(a, b) for b in range(count) for a in range(b + 1) if ploidy == 2 or a == b]


class Locus:
    """Two SNPs at each of some positions, on random haplotypes with random likelihoods."""

    def __init__(self, seed, positions, ploidy):
        chance, self.ploidy = np.random.default_rng(seed), ploidy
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
        self.pairs = pairs_of(len(self.haplotypes))
        self.costs = chance.uniform(0, 90, (len(self.pairs), 2)).astype(np.float32)
        self.odds = 10 ** chance.uniform(-5, 0.5, (len(rows), 4))
        evidence = Evidence(rows, self.costs, np.empty(0, BLOCK))
        self.genotypes = genotype(evidence, self.odds, np.full(len(rows), ploidy))

    def carried(self, pair, allele):
        return [self.haplotypes[each][allele[0]] == allele[1] for each in pair[: self.ploidy]]

    def posteriors(self, column):
        weights = {}
        for pair in pairs_of(len(self.haplotypes), self.ploidy):
            weight, earlier = len(set(pair)), []
            for allele, odds in zip(self.alleles, self.odds, strict=True):
                if any(pattern := self.carried(pair, allele)):
                    factor = odds[sum(pattern) if self.ploidy == 2 else LONE]
                    weight *= clustered(factor) if pattern in earlier else factor
                    earlier.append(pattern)
            weights[pair] = weight * 10 ** (-float(self.costs[self.pairs.index(pair), column]) / 10)
        return {pair: weight / sum(weights.values()) for pair, weight in weights.items()}

    def dosages(self, column):
        table = np.zeros((len(self.alleles), 3))
        for pair, share in self.posteriors(column).items():
            for number, allele in enumerate(self.alleles):
                table[number, sum(self.carried(pair, allele))] += share
        return table

    def mixed(self, column):
        """For a haploid: the posterior that one of two haplotypes in the reads has each allele."""
        has = np.array(
            [[each[at] == base for at, base in self.alleles] for each in self.haplotypes]
        )
        priors = [
            math.prod(
                clustered(odds) if at else odds for at, odds in enumerate(self.odds[own, LONE])
            )
            for own in has
        ]
        weights = np.array(
            [min(priors[a], priors[b]) * (1 if a == b else MIXTURE) for a, b in self.pairs]
        ) * 10 ** (-self.costs[:, column].astype(float) / 10)
        differ = np.array([has[a] != has[b] for a, b in self.pairs])
        return weights @ differ / weights.sum() * (self.ploidy == 1)

    def best_copies(self, column):
        table = self.dosages(column)
        options = [
            ([sum(self.carried(pair, allele)) for allele in self.alleles], share)
            for pair, share in self.posteriors(column).items()
        ]
        return max(options, key=lambda o: table[range(len(table)), o[0]].sum() + o[1] / 1000)[0]


loci = st.builds(Locus, st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 2))


@given(loci)
def test_posteriors_dosages_and_calls(locus):
    _, calls, posteriors = locus.genotypes
    slow = locus.posteriors(ROBUST)
    assert posteriors == pytest.approx([slow.get(pair, 0) for pair in locus.pairs], rel=1e-4)
    assert calls["dosages"] == pytest.approx(locus.dosages(ROBUST), rel=1e-4)
    assert calls["copies"].tolist() == locus.best_copies(ROBUST)
    assert calls["mixed"] == pytest.approx(locus.mixed(ROBUST), rel=1e-4)
    shown = (np.array(locus.best_copies(PLAIN)) > 0) | (locus.mixed(PLAIN) > 0.5)
    rejected = shown & (calls["copies"] == 0)
    assert calls["rejected"].tolist() == rejected.tolist()


@given(loci, st.sampled_from([[1], [2], [1, 2], [2, 1]]))
def test_a_site_sums_its_locus(locus, bases):
    """The site is the first position. A base that it does not list counts as REF."""
    alleles = plain(locus.genotypes.evidence.rows)[[base - 1 for base in bases]]
    text = Text.of(["."])
    sites = Sites(
        np.array([10]), text, text, np.array([len(bases)]), Text.of("A" * len(bases)), alleles
    )
    out = call_sites(
        sites, locus.genotypes, phase_by_reads(locus.genotypes), np.array([locus.ploidy])
    )

    def at_site(pair):
        shown = (locus.haplotypes[each][0] for each in pair)
        return tuple(sorted(bases.index(base) + 1 if base in bases else 0 for base in shown))

    shares, costs = defaultdict(float), defaultdict(list)
    for pair, share in locus.posteriors(ROBUST).items():
        shares[at_site(pair)] += share
        others = [each for each in locus.alleles if each[0] or each[1] not in bases]
        neighbours = sum(any(locus.carried(pair, allele)) for allele in others)
        charge = -10 * np.log10(clustered(SNP_RATE)) * neighbours
        costs[at_site(pair)].append(locus.costs[locus.pairs.index(pair), PLAIN] + charge)
    order, (call,), chosen = (
        pairs_of(len(bases) + 1, locus.ploidy),
        out.calls,
        locus.genotypes.calls[0],
    )
    least = np.array([min(costs[each]) for each in order])
    called = at_site((chosen["first"], chosen["second"]))
    assert out.costs == pytest.approx(least - least.min(), abs=1e-3)
    assert out.probabilities == pytest.approx([shares[each] for each in order], rel=1e-4)
    assert tuple(sorted((call["first"], call["second"]))) == called
    unmixed = 1 - locus.genotypes.calls["mixed"][call["row"]]
    assert call["wrong"] == pytest.approx(1 - shares[called] * unmixed, abs=1e-5)
    assert call["reference"] == pytest.approx(shares[0, 0] * unmixed, rel=1e-4)


@given(st.floats(1e-7, 1e-2), st.integers(0, 5000), st.floats(0, 1))
def test_odds_are_the_dirichlet_multinomials(rate, total, frequency):
    count = round(total * frequency)
    alt, ref = count + rate, total - count + 1

    def draws(alts, refs):
        """The chance of one ordered sample, up to a constant: a ratio of Beta functions."""
        return math.prod(
            [alt + each for each in range(alts)] + [ref + each for each in range(refs)]
        )

    panel = [np.array([float(each)]) for each in (count, total)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frequencies, "INBREEDING", 0)
        known = Frequencies(np.array([rate]), *panel, np.zeros(1))
        (odds,) = known.odds()
    expected = [1, draws(1, 1) / draws(0, 2), draws(2, 0) / draws(0, 2), draws(1, 0) / draws(0, 1)]
    assert odds == pytest.approx(expected, rel=1e-6)
