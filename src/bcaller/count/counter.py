"""Turn one sample's reads into evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcaller.evidence import schema
from bcaller.evidence.profile import Profile
from bcaller.evidence.schema import Evidence, Needs
from bcaller.formats.bam.record_stream import BATCH_BYTES
from bcaller.formats.genome.alleles import vcf_positions
from bcaller.formats.genome.regions import Regions
from bcaller.haplotypes.candidates import NOTHING_WANTED, Wanted
from bcaller.haplotypes.loci import candidate_bounds, find_loci, pileup_layout
from bcaller.models.interface import Screen
from bcaller.native.jit import Array
from bcaller.pileup.alignments import OUTCOMES
from bcaller.pileup.blocks import GRID, depth_sums, reference_blocks
from bcaller.pileup.doubt import limit_confidence
from bcaller.pileup.filters import SampleReads
from bcaller.pileup.votes import tally
from bcaller.pileup.windows import Window, windows

_TALLIED_WINDOW = 32 * GRID  # a column's tallies take about 500 bytes


@dataclass(frozen=True)
class CountOptions:
    complete: bool = True  # with blocks, and rows for known alleles that plainly are absent
    all_columns: bool = False  # tallies of all that is owned, and not only of what will be tested
    screen: Screen | None = None
    batch_bytes: int = BATCH_BYTES


class Counted(NamedTuple):
    evidence: Evidence
    outcomes: Array  # of the reads that start in the owned regions, by OUTCOMES
    depth: int  # summed over the targets


class Counter:
    """Safe to share among threads."""

    def __init__(
        self, reads: SampleReads, profile: Profile, needs: Needs, options: CountOptions
    ) -> None:
        self.reads, self.profile = reads.numbered(profile.group_numbers()), profile
        self.needs, self._options, self._model = needs, options, profile.error_model()
        self.search = needs.search._replace(plainly_absent=options.complete)
        self._layout = pileup_layout(self.search)._replace(batch_bytes=options.batch_bytes)
        if needs.tallies:
            self._layout = self._layout._replace(longest=_TALLIED_WINDOW)

    def count(
        self, regions: Regions, owned: Regions, wanted: Wanted, targets: Regions | None = None
    ) -> Counted:
        """The evidence that begins in `regions`, which lie on one contig."""
        parts, outcomes, depth = [], np.zeros(len(OUTCOMES), np.int64), 0
        tallier = _Tallier(self._options, owned) if self.needs.tallies else None
        for window in windows(self.reads, regions, self._model, self._layout):
            (_, start, end), pileup = window.span, window.pileup
            outcomes += window.outcomes_in(owned)
            if not len(pileup.alignments.reads):
                continue
            bounds = candidate_bounds(start, end, self.search)
            near = wanted.between(*bounds)
            if tallier:
                parts.append(tallier.advance(window, bounds, near))
                near = near.with_others(tallier.found)
            loci, breakpoints = find_loci(pileup, start, end, near, self.search)
            evidence = Evidence(*loci)
            if self._options.complete:
                limit_confidence(pileup.columns, pileup.alignments.reads, breakpoints, start, end)
                evidence = evidence._replace(blocks=reference_blocks(pileup.columns, start, end))
            parts.append(evidence)
            if targets:
                depth += depth_sums(pileup.columns, targets.within(window.span).table())
            del window, pileup  # deep ones are large
        if not parts:
            return Counted(Evidence(), outcomes, depth)
        evidence = schema.concatenate(parts)
        is_exact = len(regions) == 1 and not tallier
        return Counted(evidence if is_exact else evidence.within(regions), outcomes, depth)


class _Tallier:
    """Tallies each position once, though the margins of windows overlap."""

    def __init__(self, options: CountOptions, owned: Regions) -> None:
        self._options, self._owned, self._reached = options, owned, 0
        self.found = NOTHING_WANTED  # by the screen, within the last bounds

    def advance(self, window: Window, bounds: tuple[int, int], wanted: Wanted) -> Evidence:
        contig, (start, end) = window.span.contig, bounds
        tallies = tally(window.pileup, max(start, self._reached), end)
        self._reached, tested = end, vcf_positions(wanted.alleles)
        if self._options.screen:
            positions, found = self._options.screen(contig, tallies)
            tested = np.concatenate([tested, positions])
            self.found = self.found.between(start, end).with_others(found)
        if self._options.all_columns:
            return Evidence(tallies=tallies.within(contig, self._owned).packed())
        return Evidence(tallies=tallies.at(np.unique(tested)).packed())
