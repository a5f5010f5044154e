"""Variants that only a fraction of a donor's molecules carry, as a tumour's do in plasma."""

import math

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import ALLELE, ALLELE_FIELDS, SHORT_SHIFT
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.tables.text import concat, numerals
from bcaller.native.jit import Array
from bcaller.simulate.chance import Job, generator
from bcaller.simulate.mutations import LONGEST_INDEL, SOMATIC, TRANSITION_RATE, draw_mutations
from bcaller.simulate.options import SimulationOptions
from bcaller.simulate.population import GENOTYPE, site_lines
from bcaller.simulate.tumor_classes import Candidates

SPIKE = np.dtype(
    [*ALLELE_FIELDS, ("fraction", np.float64), ("molecules", np.int64), ("carriers", np.int64)],
    align=True,
)
DEFINITIONS = (
    'INFO=<ID=AF,Number=A,Type=Float,Description="Chance that a molecule carries the ALT allele">',
    'INFO=<ID=MOLECULES,Number=1,Type=Integer,Description="Molecules whose reads reach the site">',
    'INFO=<ID=CARRIERS,Number=A,Type=Integer,Description="Those of them with the ALT allele">',
    GENOTYPE,
)
CLEARANCE = 10  # bases between a spike and any other variant of the donor
_DENSEST = 0.05  # candidates a base; more would only crowd each other out


class Spikes:
    """Places one donor's spikes, in proportion over `confident`, as its stretches arrive."""

    def __init__(
        self,
        donor: int,
        reference: Reference,
        confident: Regions,
        options: SimulationOptions,
        spectrum: Array | None,
    ) -> None:
        self._reference, self._confident, self._options = reference, confident, options
        self._random = generator(options.seed, Job.SPIKES, donor)
        self._spectrum = spectrum
        self._placed = self._bases_passed = 0
        self._table = np.empty(0, SPIKE)  # those of the present region

    def place(self, stretch: Span, germline: Array) -> None:
        allowed = (self._confident & Regions(np.array([stretch]))).table()
        bases = int((allowed[:, 2] - allowed[:, 1]).sum())
        self._bases_passed += bases
        due = math.ceil(self._options.spikes * self._bases_passed / self._confident.bases)
        if bases and due > self._placed:
            candidates = self._candidates(stretch, allowed, germline, due - self._placed, bases)
            chosen = np.sort(self._random.permutation(len(candidates))[: due - self._placed])
            new = np.zeros(len(chosen), SPIKE)
            new[[name for name, _ in ALLELE_FIELDS]] = candidates[chosen]
            turns = self._placed + np.arange(len(new))
            new["fraction"] = np.take(self._options.spike_fractions, turns, mode="wrap")
            self._table = np.concatenate([self._table, new], dtype=SPIKE)
            self._placed += len(new)
        if self._bases_passed == self._confident.bases and self._placed < due:
            raise InputError(
                f"--spikes {due}",
                f"is more than fit in {self._confident.bases} bases",
                "ask for fewer, or simulate more bases",
            )

    def _draw(self, stretch: Span, density: float) -> tuple[Array, Array]:
        if self._spectrum is None:
            scale = density / TRANSITION_RATE / 2
            return draw_mutations(self._random, self._reference, stretch, scale, SOMATIC)
        count = math.ceil(density * (stretch.end - stretch.start))
        candidates = Candidates(self._random, self._reference, stretch, count)
        rows = np.unique(candidates.choose(self._spectrum, count))
        return candidates.alleles[rows], candidates.ends[rows]

    def _candidates(
        self, stretch: Span, allowed: Array, germline: Array, wanted: int, bases: int
    ) -> Array:
        alleles, ends = self._draw(stretch, min((2 * wanted + 30) / bases, _DENSEST))
        # Offsets in the stretch. The variants of the one before may reach over its start.
        starts, ends = alleles["position"] - stretch.start, ends - stretch.start + CLEARANCE
        blocked = np.ones(stretch.end - stretch.start + 1, np.bool_)
        for _, start, end in allowed - stretch.start:
            blocked[start:end] = False
        blocked[: SHORT_SHIFT + LONGEST_INDEL] = True
        for start, size in germline[["position", "deleted"]].tolist():
            blocked[start - stretch.start : start - stretch.start + size + CLEARANCE] = True
        before = np.concatenate([[0], np.cumsum(blocked)])
        free = before[starts] == before[np.minimum(ends, len(blocked))]
        alleles, starts, ends = alleles[free], starts[free], ends[free]
        return alleles[starts >= np.maximum.accumulate(np.concatenate([[0], ends]))[:-1]]

    def between(self, start: int, end: int) -> Array:
        """A view, in which the caller counts molecules and carriers."""
        first, last = np.searchsorted(self._table["position"], [start, end])
        return self._table[first:last]

    def finish_region(self, contig: int) -> bytes:
        """The VCF lines of the region's spikes, once all its molecules are made."""
        table, self._table = self._table, np.empty(0, SPIKE)
        info = concat(
            *("AF=", numerals(table["fraction"], 9)),
            *(";MOLECULES=", numerals(table["molecules"])),
            *(";CARRIERS=", numerals(table["carriers"])),
        )
        alleles = table[[name for name, _ in ALLELE_FIELDS]].astype(ALLELE)
        return site_lines(self._reference, contig, alleles, info, "\t0/1")
