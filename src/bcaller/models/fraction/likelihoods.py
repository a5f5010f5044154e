"""The likelihood of an allele's fraction, with its site's own error rate integrated out.

A fragment shows the allele because it has it, or by an error: at its cell's rate, times a factor
that is the site's own. The factor is log-normal, and is integrated by Laplace's method, which
stays accurate however sharply the depth pins it down.
"""

from typing import NamedTuple

import numpy as np

from bcaller.native.jit import Array, Record, helper, kernel
from bcaller.pileup.tallies import CELLS

BINS = 96  # of fractions, even in arcsin(sqrt(fraction)), where a binomial has one width
_WIDTHS = 5  # the bins reach this many standard errors beyond the plausible fractions
_MISREAD = 3  # the allele is lost to an error this many times as often as it is gained
MAX_ERROR = 0.35  # no site errs more often, so a heterozygote in any repeat is still a variant


class Errors(NamedTuple):
    """For each allele, a cell's rate is cell_rates[change, cell] * scale + floor."""

    cell_rates: Array
    scales: Array
    floors: Array
    means: Array  # of the logarithm of the site's factor
    variances: Array

    def of(self, chosen: Array) -> "Errors":
        return Errors(self.cell_rates, *(each[chosen] for each in self[1:]))


@helper
def _gather(row: Record, errors: Errors, index: int, shown: Array) -> tuple[int, float]:
    """List (fragments, rate) for the cells with the allele. Returns how many and the mean rate."""
    size, expected = 0, 0.0
    for cell in range(CELLS):
        rate = errors.cell_rates[row["change"], cell] * errors.scales[index] + errors.floors[index]
        rate = min(rate, MAX_ERROR)
        expected += rate * row["depths"][cell]
        if row["alt_counts"][cell]:
            shown[size, 0], shown[size, 1] = row["alt_counts"][cell], rate
            size += 1
    return size, max(expected / max(row["depth"], 1), 1e-15)


@helper
def _integrate(
    shown: Array, others: float, rate: float, fraction: float, prior: tuple[float, float], at: float
) -> tuple[float, float, float]:
    """The log likelihood of `fraction`, then the log factor's mode (from `at`) and variance."""
    mean, variance = prior
    lost = min(_MISREAD * rate, MAX_ERROR)
    true, curvature, factor, plain = fraction * (1 - lost), 1 / variance, 1.0, 1.0
    for _ in range(60):
        factor = 1 / (np.exp(-at) + rate / MAX_ERROR)
        wrong, blamed, unsure = rate * factor, 0.0, 0.0
        for cell in range(len(shown)):
            false = (1 - fraction) * shown[cell, 1] * factor
            share = false / (true + false)
            blamed += shown[cell, 0] * share
            unsure += shown[cell, 0] * share * (1 - share)
        plain = (1 - fraction) * (1 - wrong) + fraction * lost
        spared = others * (1 - fraction) * wrong / plain
        room = 1 - wrong / MAX_ERROR  # the slope of the factor's logarithm
        slope = (blamed - spared) * room - (at - mean) / variance
        bend = (spared / (1 - wrong) - unsure) * room + (blamed - spared) * (1 - room)
        curvature = max(bend * room, 0.0)
        curvature += 1 / variance
        if slope * slope < 1e-4 * curvature:
            break
        at += min(max(slope / curvature, -1.0), 1.0)
    total = (
        others * np.log(plain) - ((at - mean) ** 2 / variance + np.log(curvature * variance)) / 2
    )
    for cell in range(len(shown)):
        total += shown[cell, 0] * np.log(true + (1 - fraction) * shown[cell, 1] * factor)
    return total, at, 1 / curvature


@kernel
def screen(rows: Array, errors: Errors) -> tuple[Array, Array]:
    """The errors expected at each allele, and about the most that a variant gains on them."""
    expected, gains, shown = np.empty(len(rows)), np.zeros(len(rows)), np.empty((CELLS, 2))
    for index in range(len(rows)):
        row = rows[index]
        size, rate = _gather(row, errors, index, shown)
        expected[index] = rate * row["depth"]
        if size:
            fraction = row["alt_count"] / row["depth"]
            for _ in range(3):
                true = 0.0
                for cell in range(size):
                    true += shown[cell, 0] * fraction / (fraction + shown[cell, 1])
                fraction = true / row["depth"]
            gains[index] = (row["depth"] - row["alt_count"]) * np.log(max(1 - fraction, 1e-9))
            for cell in range(size):
                gains[index] += shown[cell, 0] * np.log(1 + fraction / shown[cell, 1] - fraction)
    return expected, gains


@kernel
def error_likelihoods(totals: Array, means: Array, variances: Array) -> Array:
    """[3, allele]: with no variant, the log likelihood and the log factor's mode and variance.

    `totals` is [3, allele] too: the fragments with it, those over it, and the errors expected.
    """
    counts, depths, expected = totals[0], totals[1], totals[2]
    results, shown = np.empty((3, len(counts))), np.empty((1, 2))
    for index in range(len(counts)):
        rate = max(expected[index] / max(depths[index], 1), 1e-15)
        shown[0, 0], shown[0, 1] = counts[index], rate
        results[0, index], results[1, index], results[2, index] = _integrate(
            shown[: int(counts[index] > 0)],
            depths[index] - counts[index],
            rate,
            0.0,
            (means[index], variances[index]),
            means[index],
        )
    return results


@kernel
def fraction_likelihoods(rows: Array, errors: Errors) -> tuple[Array, Array]:
    """The edges of each allele's bins as angles, and their log likelihoods over that of zero."""
    edges, gains = np.empty((len(rows), BINS + 1)), np.empty((len(rows), BINS))
    room = np.empty((CELLS, 2))
    for index in range(len(rows)):
        row, prior = rows[index], (errors.means[index], errors.variances[index])
        size, rate = _gather(row, errors, index, room)
        others, seen = float(row["depth"] - row["alt_count"]), row["alt_count"] / row["depth"]
        most_errors = rate * np.exp(prior[0] + 3 * np.sqrt(prior[1]))
        margin = _WIDTHS / (2 * np.sqrt(row["depth"]))
        low = max(np.arcsin(np.sqrt(max(seen - most_errors, 0.0))) - margin, 0.0)
        high = np.arcsin(np.sqrt(min(seen / (1 - min(_MISREAD * rate, MAX_ERROR)), 1.0)))
        step = (min(high + margin, np.pi / 2) - low) / BINS
        absent, at = _integrate(room[:size], others, rate, 0.0, prior, prior[0])[0], prior[0]
        edges[index, 0] = low
        for place in range(BINS - 1, -1, -1):
            fraction = np.sin(low + (place + 0.5) * step) ** 2
            total, at, _ = _integrate(room[:size], others, rate, fraction, prior, at)
            edges[index, place + 1], gains[index, place] = low + (place + 1) * step, total - absent
    return edges, gains
