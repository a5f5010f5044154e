"""Genotypes of any ploidy in VCF order: 0/0/0, 0/0/1, 0/1/1, 1/1/1, 0/0/2, ...

A genotype is its `members`: an array of as many haplotypes or alleles as the ploidy, ascending.
"""

from math import comb

import numpy as np

from bcaller.native.jit import Array, inline, signed

_COUNTLESS = 1 << 40


@inline
def genotype_count(choices: int, ploidy: int) -> int:
    """Or some huge number, if there are more than anyone could list."""
    if ploidy == 2:
        return choices * (choices + 1) // 2
    count = 1
    for copies in range(1, ploidy + 1):
        count = min(count * (choices + copies - 1) // copies, _COUNTLESS)
    return count


@inline
def genotype_index(members: Array) -> int:
    index = signed(members[0])
    for place in range(1, len(members)):
        index += genotype_count(signed(members[place]), place + 1)
    return index


@inline
def first_genotype(members: Array) -> None:
    for place in range(len(members)):
        members[place] = 0


@inline
def next_genotype(members: Array) -> None:
    place = 0
    while place + 1 < len(members) and members[place] == members[place + 1]:
        members[place] = 0
        place += 1
    members[place] += 1


@inline
def sort_members(members: Array) -> None:
    for end in range(1, len(members)):
        place = end
        while place and members[place - 1] > members[place]:
            members[place - 1], members[place] = members[place], members[place - 1]
            place -= 1


@inline
def orderings(members: Array) -> float:
    """In how many ways the sample's copies can be these."""
    ways, run = 1.0, 1
    for place in range(1, len(members)):
        run = run + 1 if members[place] == members[place - 1] else 1
        ways *= (place + 1) / run
    return ways


@inline
def listed_ploidy(ploidy: int) -> int:
    """That of the genotypes which a locus lists. A haploid has pairs, since it may be a mixture."""
    return max(signed(ploidy), 2)


def ways_to_carry(ploidies: Array, width: int) -> Array:
    """[row, copies]: the binomial coefficients, and 1 past a row's ploidy."""
    ways = [[max(comb(ploidy, copies), 1) for copies in range(width)] for ploidy in range(width)]
    return np.array(ways, np.float64)[ploidies]
