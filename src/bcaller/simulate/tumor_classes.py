"""Classes of tumour, each a spectrum, and mutations drawn from one."""

import re

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.channels import CHANNELS, find_channels
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.tables.spectra import read_spectra
from bcaller.native.jit import Array
from bcaller.simulate.mutations import GERMLINE, TRANSITION_RATE, draw_mutations
from bcaller.simulate.options import SimulationOptions

# Shares of the mutations, each spread evenly over the channels that a pattern matches.
CARICATURES = {
    "ageing": {r".\[C>T]G": 0.8},
    "apobec": {r"T\[C>[GT]][AT]": 0.8},
    "mismatch_repair": {r"DEL:.:1:5\+": 0.3, r"INS:.:1:5\+": 0.1, r".\[T>C].": 0.4},
    "smoking": {r".\[C>A].": 0.8},
    "uv": {r"[CT]\[C>T].": 0.8},
}
_BACKGROUND = {r".\[.>.].": 0.19, r"...:.:1:[0-2]": 0.01}
MOST_CLASSES = 99
_CANDIDATES_EACH, _LEAST_CANDIDATES = 40, 20_000
_DENSEST = 1.0  # candidate transitions a base


def _spread(shares: dict[str, float]) -> Array:
    matches = np.array([[bool(re.fullmatch(each, name)) for name in CHANNELS] for each in shares])
    return np.array([*shares.values()]) @ (matches / matches.sum(axis=1, keepdims=True))


def tumor_classes(options: SimulationOptions) -> dict[str, Array]:
    """Each class's share of mutations in each channel."""
    if options.spectra is None:
        classes = {name: _spread(shares | _BACKGROUND) for name, shares in CARICATURES.items()}
    else:
        table = read_spectra([options.spectra], labelled=True)
        counts = table.counts[table.counts.any(axis=1)]
        names = np.array(table.classes)[table.counts.any(axis=1)]
        # Every sample weighs the same, or one hypermutated tumour would stand for its class.
        shares = np.zeros((len(counts), len(CHANNELS)))
        shares[:, : counts.shape[1]] = counts / counts.sum(axis=1, keepdims=True)
        stems = {file_stem(name).lower() for name in table.classes}
        if not len(stems) == len(set(table.classes)) == len(set(names)) <= MOST_CLASSES:
            raise InputError(
                options.spectra,
                f"has over {MOST_CLASSES} classes, one with no mutations, or two named alike",
                "give fewer, each with mutations and a name that differs in letters or digits",
            )
        classes = {file_stem(name): shares[names == name].mean(axis=0) for name in np.unique(names)}
    known = {name.lower() for name in classes}
    for name in options.spike_classes:
        if file_stem(name).lower() not in known:
            raise InputError(f"--spike-class {name}", "is unknown", f"give {', '.join(classes)}")
    return classes


def file_stem(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:60]


def spike_spectrum(classes: dict[str, Array], donor: int, chosen: tuple[str, ...]) -> Array | None:
    if not chosen:
        return None
    wanted = file_stem(chosen[donor % len(chosen)]).lower()
    return next(shares for name, shares in classes.items() if name.lower() == wanted)


class Candidates:
    """Many of the mutations that a span allows, to be chosen from by channel."""

    def __init__(
        self, random: np.random.Generator, reference: Reference, span: Span, wanted: int
    ) -> None:
        density = (_CANDIDATES_EACH * wanted + _LEAST_CANDIDATES) / (span.end - span.start)
        scale = min(density, _DENSEST) / TRANSITION_RATE
        alleles, ends = draw_mutations(random, reference, span, scale, GERMLINE)
        rows, self._channels = find_channels(reference, span.contig, alleles)
        self.alleles, self.ends, self._random = alleles[rows], ends[rows], random

    def choose(self, spectrum: Array, count: int) -> Array:
        """Rows, which may repeat. Channels with no site here give their share to the others."""
        weights = spectrum[self._channels] / np.bincount(self._channels)[self._channels]
        if not weights.any():
            return np.empty(0, np.int64)
        return self._random.choice(len(weights), count, p=weights / weights.sum())
