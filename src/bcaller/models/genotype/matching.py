"""Choose the haplotypes of a large panel that best match a sample, everywhere along a chunk."""

import numpy as np

from bcaller.native.jit import Array, kernel, signed, unsigned
from bcaller.native.memory import load_uint64, trailing_zeros

WINDOW = 20_000
_SWITCH_COST = 8.0  # in natural logs, so that long matches rank above short ones


@kernel
def _window_scores(
    bits: Array, haplotypes: int, windows: Array, weights: Array, common: Array
) -> Array:
    """[window, haplotype]: the summed weights of its ALTs, up to a constant for each window.

    Only carriers of the minor allele are visited. Rows of `bits` are whole 64-bit words.
    """
    scores = np.zeros((windows[-1] + 1, bits.shape[1] * 8), np.float32)
    for site in range(len(bits)):
        if weights[site]:
            row, flip = scores[windows[site]], unsigned(-signed(common[site]))
            weight = np.float32(-weights[site] if common[site] else weights[site])
            for byte in range(0, bits.shape[1], 8):
                word = load_uint64(bits, site * bits.shape[1] + byte) ^ flip
                while word:
                    row[unsigned(8 * byte + trailing_zeros(word))] += weight
                    word &= word - unsigned(1)
    return scores[:, :haplotypes]


def match_scores(
    bits: Array, haplotypes: int, positions: Array, weights: Array, common: Array
) -> Array:
    """[window, haplotype]: the log likelihood of the best mosaic that copies that haplotype there.

    `weights` is each site's log odds for an ALT, and `common` marks ALTs that most haplotypes have.
    """
    windows = np.cumsum(np.diff(positions // WINDOW, prepend=positions[0] // WINDOW) > 0)
    own = _window_scores(bits, haplotypes, windows, weights, common)
    total = own.copy()
    for order in (range(len(own)), range(len(own) - 1, -1, -1)):
        carried = np.zeros(haplotypes, np.float32)
        for window in order:
            total[window] += carried
            carried = carried + own[window]
            carried = np.maximum(carried - carried.max(), -_SWITCH_COST)
    return total


def best_haplotypes(scores: Array, wanted: int) -> Array:
    """Each window's best, then each one's second best, and so on, until there are enough."""
    # Ties fall differently in each window, so that equal haplotypes are sampled by their number.
    ranked = scores + np.random.default_rng(0).random(scores.shape, np.float32) * 1e-2
    top = np.argpartition(-ranked, wanted - 1, axis=1)[:, :wanted]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(ranked, top, 1), 1, "stable"), 1)
    firsts = np.unique(top.T.ravel(), return_index=True)[1]
    return np.sort(top.T.ravel()[np.sort(firsts)[:wanted]])


@kernel
def unpack(bits: Array, chosen: Array) -> tuple[Array, Array]:
    """[site, chosen haplotype]: its allele. And how many of them have each site's ALT."""
    alleles, counts = np.empty((len(bits), len(chosen)), np.uint8), np.zeros(len(bits), np.int64)
    for site in range(len(bits)):
        count = 0
        for index in range(len(chosen)):
            allele = bits[site, unsigned(chosen[index] >> 3)] >> (chosen[index] & 7) & 1
            alleles[site, index], count = allele, count + allele
        counts[site] = count
    return alleles, counts
