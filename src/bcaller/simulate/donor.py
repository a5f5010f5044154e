"""One donor's reads, as sorted BAM records, made as its variants arrive."""

from collections.abc import Iterator

import numpy as np

from bcaller.formats import bam_output
from bcaller.formats.alleles import ALLELE
from bcaller.formats.reference import N, Reference
from bcaller.formats.regions import Span
from bcaller.formats.text import Text, concat, numerals, stack
from bcaller.jit import Array
from bcaller.simulate.chance import Job, generator
from bcaller.simulate.molecules import make_haplotype
from bcaller.simulate.options import SimulationOptions
from bcaller.simulate.population import Variants
from bcaller.simulate.sequencer import Pairs, sequence

BATCH_BASES = 3_000_000  # sequenced
LANES = 2
MAPPING_QUALITY = 60
FRAGMENT_SPREAD = 0.25  # standard deviation over mean
# Paired and proper; on opposite strands; and either mate may be the first.
_FLAGS = np.array([[99, 147], [163, 83]])


class Donor:
    """Give it each region's stretches in order, through `records`."""

    def __init__(self, number: int, reference: Reference, options: SimulationOptions) -> None:
        self.name = f"sample{number + 1}"
        first = 2 * (options.panel_size + number)
        self.haplotypes = slice(first, first + 2)  # its columns in the population
        self.read_groups = [f"{self.name}.lane{lane + 1}" for lane in range(LANES)]
        self._reference, self._options = reference, options
        self._random = generator(options.seed, Job.READS, number)
        # How far in the reference a fragment can reach, with ample room for deletions.
        self._reach = 2 * options.longest_fragment + 500
        self._variants = Variants(np.empty(0, ALLELE), np.empty((0, 2), np.uint8))
        self._pairs_made = 0
        # Records that a later batch may still precede, and their positions.
        self._held, self._held_positions = Text.of([]), np.empty(0, np.int64)

    def records(self, region: Span, stretch: Span, variants: Variants) -> Iterator[bytes]:
        """The records that are settled once this stretch's variants are known."""
        start = max(stretch.start - self._reach, region.start)
        end = region.end if stretch.end == region.end else stretch.end - self._reach
        needed = self._variants.alleles["position"] >= start - self._reach
        needed &= stretch.start > region.start
        both = zip(self._variants, variants, strict=True)
        self._variants = Variants(*(np.concatenate([old[needed], new]) for old, new in both))
        step = int(BATCH_BASES / max(self._options.depth, 1))
        for first in range(start, end, step):
            span = Span(region.contig, first, min(first + step, end))
            batches = [(self._held, self._held_positions), *self._batches(region, span)]
            records = stack(batch[0] for batch in batches)
            positions = np.concatenate([batch[1] for batch in batches])
            order = np.argsort(positions, kind="stable")
            # A read that starts in an insertion is placed up to its own length too early.
            settled = span.end - self._options.read_length if span.end < region.end else region.end
            ready, held = np.split(order, [np.searchsorted(positions[order], settled)])
            self._held, self._held_positions = concat(records[held]), positions[held]
            yield records[ready].tobytes()

    def _batches(self, region: Span, span: Span) -> Iterator[tuple[Text, Array]]:
        """For each haplotype, the records and positions of the fragments that start in `span`."""
        options, random = self._options, self._random
        origin, end = span.start - self._reach, span.end + self._reach
        window = self._reference.fetch(span.contig, origin, end)
        window[: max(region.start - origin, 1)] = N
        window[min(region.end, end - 1) - origin :] = N
        alleles, carriers = self._variants
        inside = (alleles["position"] > origin) & (alleles["position"] + alleles["deleted"] < end)
        for carried in carriers.T:
            haplotype = make_haplotype(window, origin, alleles[inside & (carried > 0)])
            edges = np.array([span.start, span.end]) - origin
            first, last = np.searchsorted(np.maximum.accumulate(haplotype.places), edges)
            count = random.poisson((last - first) * options.depth / (4 * options.read_length))
            starts = np.sort(random.integers(first, last, count))
            lengths = options.fragment_length * random.normal(1, FRAGMENT_SPREAD, count)
            lengths = lengths.clip(options.read_length, options.longest_fragment).astype(np.int64)
            pairs = sequence(random, window, haplotype, starts, lengths, options.read_length)
            yield self._encode(pairs, span.contig, origin), pairs.starts.ravel() + origin

    def _encode(self, pairs: Pairs, contig: int, origin: int) -> Text:
        count = len(pairs.starts)
        heads = np.empty((count, 2), bam_output.RECORD_HEAD)
        heads["contig"] = heads["mate_contig"] = contig
        heads["position"] = pairs.starts + origin
        heads["mate_position"] = heads["position"][:, ::-1]
        heads["mapping_quality"], heads["operations"] = MAPPING_QUALITY, pairs.operations
        heads["flags"] = _FLAGS[self._random.integers(2, size=count)]
        heads["template_length"] = np.outer(pairs.ends[:, 1] - pairs.starts[:, 0], [1, -1])

        rows = np.arange(2 * count)
        names = concat(f"{self.name}:", numerals(self._pairs_made + 1 + np.arange(count)))
        self._pairs_made += count
        groups = Text.of(self.read_groups)[self._random.integers(LANES, size=count)]
        widest = pairs.operations.max(initial=0)
        operations = pairs.cigars[..., :widest][np.arange(widest) < pairs.operations[..., None]]
        cigars = bam_output.cigar_strings(operations, pairs.operations.ravel())
        shape = (2 * count, self._options.read_length)
        return bam_output.encode_records(
            heads.ravel(),
            pairs.ends.ravel() + origin,
            names[rows // 2],
            operations,
            bam_output.as_rows(pairs.bases.reshape(shape)),
            bam_output.as_rows(pairs.qualities.reshape(shape)),
            [
                *bam_output.integer_tag("NM", pairs.edits.ravel()),
                *bam_output.string_tag("MC", cigars[rows ^ 1]),
                *bam_output.string_tag("RG", groups[rows // 2]),
            ],
        )
