"""What holds for any design, depth, variant, balance, format, model and prior.

Clear variants are called, more reads never turn a right call wrong, and reads elsewhere in the
genome change no call.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from libraries import Haplotype, plain_genome, sequenced, stray_pairs, write_sample
from planted import Genome, deletion, insertion, snp

# Long enough that a profile cannot look at all of it.
LENGTH, OTHER_LENGTH = 20_000_000, 30_000
FIRST_LOCUS, REPEAT = 11_000_000, "CA" * 7
DEPTHS = {  # each design is tried at these, with nested sets of reads
    "genome": (0.5, 4, 30, 90),
    "exome": (2, 30, 150),
    "panel": (30, 200, 1500),
    "amplicon": (30, 300, 10_000),
}
SPACING = {"genome": 2000, "exome": 40_000, "panel": 4000, "amplicon": 1000}
OFF_TARGET_PAIRS = {"genome": 0, "exome": 3000, "panel": 1000, "amplicon": 0}
KINDS = {
    "snp": lambda bases, pos: [snp(bases, pos)],
    "two snps": lambda bases, pos: [snp(bases, pos), snp(bases, pos + 3, 2)],
    "deletion": lambda bases, pos: [deletion(bases, pos, 3)],
    "insertion": lambda bases, pos: [insertion(bases, pos, 4)],
    "long deletion": lambda bases, pos: [deletion(bases, pos, 36)],
    "long insertion": lambda bases, pos: [insertion(bases, pos, 24)],
    "repeat": lambda bases, pos: [(pos + 19, "GCA", "G")],
}
MODELS = ("genotype", "low-frequency", "beta")
PRIORS = ("no prior", "known", "novel")
CLEAR_DEPTH, SURE = 30, 20


class Locus(NamedTuple):
    pos: int
    variants: list
    share: float  # of the molecules


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    bases = list(plain_genome(LENGTH, 1))
    for spacing, number in itertools.product(SPACING.values(), range(len(KINDS))):
        at = FIRST_LOCUS + spacing * number + 18
        bases[at : at + len(REPEAT) + 2] = f"G{REPEAT}T"
    contigs = {"chr1": "".join(bases), "chr2": plain_genome(OTHER_LENGTH, 2)}
    return Genome(tmp_path_factory.mktemp("any"), contigs)


def draw_loci(rng, bases, design):
    kinds = rng.permutation(list(KINDS))[: 3 if design == "amplicon" else None]
    shares = rng.permutation([1.0, *rng.uniform(0.36, 0.64, len(kinds) - 1)])
    places = FIRST_LOCUS + SPACING[design] * np.arange(len(kinds))
    return [
        Locus(pos, KINDS[kind](bases, pos - 40 * (kind != "repeat")), share)
        for pos, kind, share in zip(places.tolist(), kinds, shares, strict=True)
    ]


def further_pairs(rng, bases, design, loci, depth):
    """Reads that add so much depth."""
    pairs = []
    for pos, variants, share in loci:
        if design == "amplicon":
            carriers = round(depth * share)
            # Among amplicons of one size, an aligner takes a long indel's pairs for improper.
            proper = max(len(ref + alt) for _, ref, alt in variants) < 20
            pairs += Haplotype("chr1", bases, pos - 100, pos + 230, variants).amplified(
                carriers, proper
            )
            pairs += Haplotype("chr1", bases, pos - 100, pos + 230).amplified(depth - carriers)
            continue
        reach = 1000 if design == "genome" else 450
        for carried, part in ((variants, share), ((), 1 - share)):
            pairs += Haplotype("chr1", bases, pos - reach, pos + reach, carried).sheared(
                rng, depth * part
            )
    if design == "genome":
        pairs += stray_pairs(
            rng, "chr1", bases, round(depth * 100), FIRST_LOCUS - 31_000, FIRST_LOCUS - 1000
        )
    return pairs


def prior_options(genome, prior, loci):
    if prior == "no prior":
        return []
    bases = genome.contigs["chr1"]
    listed = [snp(bases, pos) for pos in range(FIRST_LOCUS - 49_990, FIRST_LOCUS + 300_000, 100)]
    if prior == "known":
        listed += [variant for locus in loci for variant in locus.variants]
    return ["--prior", genome.run("prior", genome.sites(sorted(listed), info="AC=2000;AN=100000"))]


def calls_of(genome, model, arguments):
    """Each passing variant around the loci, with its genotype and how sure that is."""
    found = genome.call(
        "--model", model, "-r", f"chr1:{FIRST_LOCUS - 500}-{FIRST_LOCUS + 300_000}", *arguments
    )
    if model == "low-frequency":  # two errors alike are sometimes called, as they must be
        found = [each for each in found if int(each.call["AD"].split(",")[1]) > 2]
    if model == "beta":  # it lists every mismatch, and leaves the cut-off to its user
        found = [
            each
            for each in found
            if int(each.call["AD"].split(",")[1]) > 3 + int(each.call["DP"]) / 5
        ]
    return {
        each.variant: (each.gt, float(each.call.get("GQ", each.qual)))
        for each in found
        if each.filter == "PASS"
    }


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("design", DEPTHS)
def test_any_sample(genome, design, model, prior):
    numbers = [list(DEPTHS).index(design), MODELS.index(model), PRIORS.index(prior)]
    rng, suffix = np.random.default_rng(numbers), (".bam", ".cram")[sum(numbers) % 2]
    bases = genome.contigs["chr1"]
    loci = draw_loci(rng, bases, design)
    truth = {
        variant: "1/1" if locus.share == 1 else "0/1"
        for locus in loci
        for variant in locus.variants
        if model != "beta" or len(variant[1] + variant[2]) == 2
    }
    options = prior_options(genome, prior, loci)
    lines = sequenced(rng, stray_pairs(rng, "chr1", bases, OFF_TARGET_PAIRS[design]), "off")
    # The deepest runs take seconds, and a prior matters least there.
    depths = DEPTHS[design][: None if prior == "no prior" or design in ("genome", "exome") else -1]

    right = set()
    for before, depth in itertools.pairwise((0, *depths)):
        lines += sequenced(
            rng, further_pairs(rng, bases, design, loci, depth - before), f"{depth}."
        )
        calls = calls_of(genome, model, [*options, write_sample(genome, lines, suffix)])
        genotypes = {variant: genotype for variant, (genotype, _) in calls.items()}
        assert right <= genotypes.items(), f"a right call was lost at {depth}x"
        right = {each for each in genotypes.items() & truth.items() if calls[each[0]][1] >= SURE}
        if depth >= CLEAR_DEPTH:
            assert truth.items() <= genotypes.items(), f"at {depth}x"
            assert model == "beta" or genotypes == truth, f"false calls at {depth}x"
            assert model == "beta" or depth == CLEAR_DEPTH or right == truth.items()
        if depth == depths[-2]:
            elsewhere = stray_pairs(rng, "chr1", bases, 1000, 0, FIRST_LOCUS - 100_000)
            elsewhere += stray_pairs(
                rng, "chr2", genome.contigs["chr2"], 3000, 0, int(rng.choice([900, OTHER_LENGTH]))
            )
            sample = write_sample(genome, lines + sequenced(rng, elsewhere, "far"), suffix)
            again = calls_of(genome, model, [*options, sample])
            # The beta model's cut-off moves with the mean depth, and decides its weakest records.
            for variant in truth if model == "beta" else again | genotypes:
                assert again.get(variant, [None])[0] == genotypes.get(variant)
