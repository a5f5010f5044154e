"""Fit the noise to alleles, by EM: each counts as errors only as far as it is not a variant."""

from dataclasses import replace

import numpy as np

from bcaller.formats.tables.records import take
from bcaller.models.fraction.alleles import CHANGES, INSERTION
from bcaller.models.fraction.hypotheses import (
    LEAST_FRAGMENTS,
    LEAST_GAIN,
    Curves,
    is_indel,
    log_sum,
)
from bcaller.models.fraction.likelihoods import MAX_ERROR, Errors, error_likelihoods, screen
from bcaller.models.fraction.noise import ARTEFACTS, REPEATS, SHAPES, Noise, repeat_classes
from bcaller.native.jit import Array
from bcaller.pileup.repeats import SNP_RATE
from bcaller.pileup.tallies import CELLS, CLASSES, NEAR_INDEL

_ROUNDS = 5
_COUNTS = ("alt_count", "depth")
_STATED = np.array([0.04, 4e-3, 4e-4, 6e-5, 1e-6, 1e-4]) / 3  # by class, before any is seen
_CONTEXT_WEIGHT = 10  # errors; other factors are shrunk towards 1 by the weight of one
_GERMLINE = 0.25  # a fraction
_USUAL, _REPETITIVE = (
    0.9,
    6,
)  # a quantile of fractions, and the bases of a repeat that may well slip
_MAX_DOUBT = 0.3  # a repeat whose class is less well known says nothing of the spread
_SPREADS = 0.25 * 1.3 ** np.arange(9)
_QUADRATURE = np.polynomial.hermite_e.hermegauss(15)
_TYPICAL_SPREAD, _SPREAD_DOUBT = 0.7, 0.5
_TYPICAL_ARTEFACT, _ARTEFACT_WEIGHT, _MAX_ARTEFACT = 3e-6, 0.3, 0.01
_MAX_RICHNESS = 30  # a sample may have this many times the variants of the prior
_PLAIN_STUTTER, _MAX_GUESSED_STUTTER, _MAX_STUTTER = 1e-5, 0.05, 0.3
_, _UNITS, _COPIES = np.indices(REPEATS)
_TYPICAL_STUTTERS = np.minimum(1e-8 * 2.5 ** (_UNITS**0.65 * _COPIES), _MAX_GUESSED_STUTTER)
_TELLING = 0.1  # errors that a site of a class must be expected to show, for it to vouch for others


def fit_noise(rows: Array) -> Noise:
    """From every SNP and every slip of one unit at some columns, shown or not."""
    indel = is_indel(rows)
    noise = Noise(
        **{name: np.ones(shape) for name, shape in SHAPES.items()}
        | {
            "spreads": np.full(2, _TYPICAL_SPREAD),
            "artefacts": np.full((2, len(ARTEFACTS)), _TYPICAL_ARTEFACT),
        }
    )
    # Beside an indel, errors are the aligner's, and germline alleles are no errors at all.
    clear = rows["depths"][:, NEAR_INDEL] <= np.where(indel, 0.25, 0.05) * rows["depth"]
    clear &= rows["alt_count"] <= _GERMLINE * rows["depth"] + 1
    weights = 1.0 * (clear & ~_outliers(rows))
    cells, richness = _Cells(rows), np.ones(2)
    for _ in range(_ROUNDS):
        noise, own_stutters = _fit_rates(noise, cells, weights)
        errors = noise.errors(rows, own_stutters)
        expected, gains = screen(rows, errors)
        tested = np.flatnonzero((gains > LEAST_GAIN) & (rows["alt_count"] >= LEAST_FRAGMENTS))
        some = take(rows, tested)
        curves = Curves.of(some, errors.of(tested))
        odds = np.column_stack(
            [
                np.zeros(len(some)),
                np.log(SNP_RATE * richness[indel[tested]]) + curves.log_uniform(),
                np.log(noise.artefacts[indel[tested]])
                + curves.artefacts(some, noise.cell_rates, expected[tested]),
            ]
        )
        posteriors = np.exp(odds - log_sum(odds)[:, None])
        weights, others = clear.astype(np.float64), np.full(len(rows), -np.inf)
        weights[tested] *= posteriors[:, 0]
        others[tested] = log_sum(odds[:, 1:])
        plain = np.maximum(expected - errors.floors * rows["depth"], 0)
        spreads, artefacts = np.empty(2), np.empty((2, len(ARTEFACTS)))
        for kind in range(2):
            own = clear & (indel == kind)
            found = posteriors[own[tested]].sum(0)
            awaited = SNP_RATE * own.sum()
            richness[kind] = np.clip((found[1] + 1) / (awaited + 1), 1, _MAX_RICHNESS)
            artefacts[kind] = (found[2:] + _ARTEFACT_WEIGHT) / (
                own.sum() + _ARTEFACT_WEIGHT / _TYPICAL_ARTEFACT
            )
            chosen = np.flatnonzero(
                own & (errors.variances < noise.spreads[kind] ** 2 + _MAX_DOUBT)
            )
            totals = np.array([rows[name][chosen] for name in _COUNTS] + [plain[chosen]])
            spreads[kind] = _fit_spread(
                totals, others[chosen], errors.of(chosen), noise.spreads[kind]
            )
        noise = replace(noise, spreads=spreads, artefacts=np.minimum(artefacts, _MAX_ARTEFACT))
    noise = replace(noise, artefacts=noise.artefacts / (SNP_RATE * richness[:, None]))
    return _fit_rates(noise, cells, weights)[0]


def _outliers(rows: Array) -> Array:
    """What the first round leaves out. In a small target, one variant could pass for a rate."""
    fractions, outliers = (
        rows["alt_count"] / np.maximum(rows["depth"], 1),
        np.zeros(len(rows), bool),
    )
    comparable = rows["repeat_length"] < _REPETITIVE
    for change in np.unique(rows["change"][comparable]):
        own = comparable & (rows["change"] == change)
        outliers[own] = fractions[own] > np.quantile(fractions[own], _USUAL)
    return outliers & (rows["alt_count"] >= LEAST_FRAGMENTS)


class _Cells:
    """The alleles' counts, laid out once for the sums of every round."""

    def __init__(self, rows: Array) -> None:
        self.members = [np.flatnonzero(rows["change"] == change) for change in range(CHANGES)]
        self.depths, self.shown = (
            [rows[name][each, :CELLS].astype(np.float64) for each in self.members]
            for name in ("depths", "alt_counts")
        )
        self.counts, self.indel = rows["alt_count"].astype(np.float64), is_indel(rows) > 0
        self.places = repeat_classes(take(rows, self.indel))[0]
        self.contexts = (rows["change"].astype(np.int64) * 25 + rows["neighbours"])[~self.indel]

    def by_cell(self, tables: list[Array], weights: Array) -> Array:
        """[change, class, kind]"""
        sums = [
            np.einsum("a,ac->c", weights[members], table)
            for members, table in zip(self.members, tables, strict=True)
        ]
        return np.reshape(sums, (CHANGES, CLASSES, -1))

    def expected(self, cell_rates: Array) -> Array:
        totals = np.empty(len(self.counts))
        for members, depths, rates in zip(self.members, self.depths, cell_rates, strict=True):
            totals[members] = np.einsum("ac,c->a", depths, rates)
        return totals


def _refined(rates: Array, shown: Array, depths: Array, *pooled: tuple[int, ...]) -> Array:
    """Scale rates to what was seen, pooling over fewer axes each time."""
    for axes in pooled:
        seen, expected = (each.sum(axes, keepdims=True) for each in (shown, rates * depths))
        rates = rates * (seen + 1) / (expected + 1)
    return rates


def _fit_rates(noise: Noise, cells: _Cells, weights: Array) -> tuple[Noise, tuple[Array, Array]]:
    """Also returns each indel's slip rate and its variance, as the other repeats give them."""
    indel, snp = cells.indel, ~cells.indel
    exposures = weights * cells.expected(noise.cell_rates)
    stutters, variances, own_stutters = _fit_stutters(
        cells.places, (weights * cells.counts)[indel], exposures[indel], noise.spreads[1]
    )
    scales = np.ones(len(weights))
    scales[indel] = stutters.flat[cells.places]
    shown, depths = (
        cells.by_cell(cells.shown, weights),
        cells.by_cell(cells.depths, weights * scales),
    )
    snps, gaps, rates = slice(INSERTION), slice(INSERTION, None), np.ones(shown.shape)
    rates[snps] = _refined(
        rates[snps] * _STATED[:, None], shown[snps], depths[snps], (0, 2), (1, 2), (1,), (2,), ()
    )
    level = _refined(rates[gaps], shown[gaps], depths[gaps], (0, 1, 2))  # that is for `stutters`
    rates[gaps] = _refined(level, shown[gaps], depths[gaps], (0, 2)) / level
    cell_rates = rates.reshape(CHANGES, CELLS)
    # However deep a site is, it is one draw of the factor that is its own.
    expected = cells.expected(cell_rates)
    say = weights / (1 + expected * np.expm1(noise.spreads[0] ** 2))
    seen, awaited = (
        np.bincount(cells.contexts, (say * each)[snp], noise.contexts.size) + _CONTEXT_WEIGHT
        for each in (cells.counts, expected)
    )
    contexts = (seen / awaited).reshape(noise.contexts.shape)
    return Noise(
        cell_rates, contexts, stutters, variances, noise.spreads, noise.artefacts
    ), own_stutters


def _fit_stutters(
    places: Array, counts: Array, depths: Array, spread: float
) -> tuple[Array, Array, tuple[Array, Array]]:
    """Each class of repeat is shrunk towards a little more than the one with a copy fewer."""
    stutters, variances = np.full(REPEATS, _PLAIN_STUTTER), np.ones(REPEATS)
    own_stutters, own_variances = np.empty((2, len(places)))
    typical = _TYPICAL_STUTTERS * _proneness(places, counts, depths, spread)
    order = np.argsort(places, kind="stable")
    firsts = np.searchsorted(places[order], np.arange(stutters.size + 1))
    for place, (deletion, unit, copies) in enumerate(np.ndindex(REPEATS)):
        if not unit or copies < (deletion if unit == 1 else 2):
            continue
        guess = _guess_stutter(
            stutters[deletion], unit, copies, copies == deletion, typical.flat[place]
        )
        members = order[firsts[place] : firsts[place + 1]]
        rough = (counts[members].sum() + 1) / (depths[members].sum() + 1 / guess)
        say = 1 / (1 + rough * depths[members] * np.expm1(spread**2))
        seen, exposed = say * counts[members], say * depths[members]
        total, exposure = seen.sum() + 1, exposed.sum() + 1 / guess
        stutters.flat[place], variances.flat[place] = min(total / exposure, _MAX_STUTTER), 1 / total
        own_stutters[members] = np.minimum((total - seen) / (exposure - exposed), _MAX_STUTTER)
        own_variances[members] = 1 / (total - seen)
    return stutters, variances, (own_stutters, own_variances)


def _guess_stutter(stutters: Array, unit: int, copies: int, first: bool, typical: float) -> float:
    if first:
        return _PLAIN_STUTTER
    shorter = stutters[1, 1] if unit > 1 and copies == 2 else stutters[unit, copies - 1]
    return float(max(min(max(1.5 * shorter, typical), _MAX_GUESSED_STUTTER), shorter))


def _proneness(places: Array, counts: Array, depths: Array, spread: float) -> Array:
    """For each class of repeat, how the library stutters with other units, over what is typical.

    Clean short repeats do not vouch for long ones, but clean long ones do.
    """
    sites, seen, exposed = (
        np.bincount(places, each, _TYPICAL_STUTTERS.size) for each in (None, counts, depths)
    )
    expected = exposed * _TYPICAL_STUTTERS.ravel()
    telling = np.flatnonzero(expected > _TELLING * sites)
    is_other = _UNITS.reshape(-1, 1) != _UNITS.flat[telling]
    factors = np.ones((len(sites), 1))
    for _ in range(_ROUNDS):
        say = is_other / (
            1 + factors * (expected / np.maximum(sites, 1))[telling] * np.expm1(spread**2)
        )
        factors = ((say @ seen[telling] + 1) / (say @ expected[telling] + 1))[:, None]
    return np.minimum(factors, 1).reshape(REPEATS)


def _fit_spread(totals: Array, others: Array, errors: Errors, spread: float) -> float:
    """The likeliest, where `others` is the log odds of all other hypotheses under `errors`."""
    doubts, plain = np.maximum(errors.variances - spread**2, 0), np.isinf(others)
    _, firsts, groups, sizes = np.unique(_likeness(totals, doubts, plain), True, True, True)
    totals = np.array([np.bincount(groups, each, len(sizes)) / sizes for each in totals])
    errors, doubts = errors.of(firsts), doubts[firsts]
    others = others[firsts] + _exact_likelihoods(totals, errors.means, errors.variances)
    fits = []
    for each in _SPREADS:
        own = _exact_likelihoods(totals, np.full(len(sizes), -(each**2) / 2), doubts + each**2)
        fits.append((sizes * np.logaddexp(own, others)).sum())
    priors = -((np.log(_SPREADS / _TYPICAL_SPREAD) / _SPREAD_DOUBT) ** 2) / 2
    return float(_SPREADS[np.argmax(fits + priors)])


def _likeness(totals: Array, doubts: Array, is_plain: Array) -> Array:
    """A number that plain alleles share if their counts are much the same, to be evaluated once."""
    counts, _, expected = totals
    traits = counts, 16 * np.log(expected + 1e-12), 8 * doubts
    steps = [np.rint(each - each.min(initial=0)).astype(np.int64) for each in traits]
    alike = np.ravel_multi_index(steps, [each.max(initial=0) + 1 for each in steps])
    return np.where(is_plain, alike, -1 - np.arange(len(counts)))


def _exact_likelihoods(totals: Array, means: Array, variances: Array) -> Array:
    """By Gauss-Hermite quadrature: summed up, Laplace's small errors favour wide spreads."""
    _, modes, widths = error_likelihoods(totals, means, variances)[:, :, None]
    (counts, depths, expected), (nodes, weights) = totals[:, :, None], _QUADRATURE
    logs = modes + np.sqrt(widths) * nodes
    rates = 1 / (
        np.exp(-logs) / np.maximum(expected / np.maximum(depths, 1), 1e-15) + 1 / MAX_ERROR
    )
    terms = counts * np.log(rates) + (depths - counts) * np.log1p(-rates)
    terms += np.log(weights) + nodes**2 / 2
    terms -= ((logs - means[:, None]) ** 2 / variances[:, None]) / 2
    return log_sum(terms + np.log(widths / variances[:, None]) / 2)
