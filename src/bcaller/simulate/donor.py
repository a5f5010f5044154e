"""One donor's reads, as sorted BAM records, made as its variants arrive."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bcaller.formats.bam import building as bam_output
from bcaller.formats.genome.alleles import ALLELE
from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.tables.text import Text, concat, numerals, stack
from bcaller.native.jit import Array
from bcaller.simulate.chance import Job, generator
from bcaller.simulate.library import amplify, read_umis
from bcaller.simulate.molecules import Haplotype, make_haplotype
from bcaller.simulate.options import SimulationOptions
from bcaller.simulate.population import Variants
from bcaller.simulate.sequencer import Pairs, sequence
from bcaller.simulate.spikes import Spikes

BATCH_BASES = 3_000_000  # sequenced
LANES = 2
MAPPING_QUALITY = 60
FRAGMENT_SPREAD = 0.25  # standard deviation over mean
# Paired and proper; on opposite strands; and either mate may be the first.
_FLAGS = np.array([[99, 147], [163, 83]])
_STRAND_LETTERS = Text.of("AB")


class _Labels(NamedTuple):
    """For each pair."""

    names: Text
    strands: Array  # 0 if read 1 is on the forward strand, else 1
    umis: Text | None = None


def _bases_of_depth(options: SimulationOptions) -> float:
    """What one molecule adds to the depth. With UMIs, where its mates overlap counts once."""
    if options.umi == "none":
        return 2 * options.read_length
    quantiles = np.array(
        [NormalDist(1, FRAGMENT_SPREAD).inv_cdf(p) for p in np.arange(0.5, 200) / 200]
    )
    lengths = options.fragment_length * quantiles
    return float(lengths.clip(options.read_length, 2 * options.read_length).mean())


class Donor:
    """Give it each region's stretches in order, through `records`."""

    def __init__(
        self,
        number: int,
        reference: Reference,
        confident: Regions,
        options: SimulationOptions,
        spike_spectrum: Array | None,
    ) -> None:
        self.name = f"sample{number + 1}"
        first = 2 * (options.panel_size + number)
        self.haplotypes = slice(first, first + 2)  # its columns in the population
        self.read_groups = [f"{self.name}.lane{lane + 1}" for lane in range(LANES)]
        self.spikes = Spikes(number, reference, confident, options, spike_spectrum)
        self._reference, self._options = reference, options
        self._random = generator(options.seed, Job.READS, number)
        # How far in the reference a fragment can reach, with ample room for deletions.
        self._reach = 2 * options.longest_fragment + 500
        self._variants = Variants(np.empty(0, ALLELE), np.empty((0, 2), np.uint8))
        self._bases_of_depth = _bases_of_depth(options)
        self._molecules_made = 0
        # Each batch's records that a later batch may still precede, and their positions.
        self._held: list[tuple[Text, Array]] = []

    def records(self, region: Span, stretch: Span, variants: Variants) -> Iterator[bytes]:
        """The records that are settled once this stretch's variants are known."""
        start = max(stretch.start - self._reach, region.start)
        end = region.end if stretch.end == region.end else stretch.end - self._reach
        needed = self._variants.alleles["position"] >= start - self._reach
        needed &= stretch.start > region.start
        both = zip(self._variants, variants, strict=True)
        self._variants = Variants(*(np.concatenate([old[needed], new]) for old, new in both))
        self.spikes.place(stretch, variants.alleles)
        step = int(BATCH_BASES / max(self._options.depth * self._options.pairs_a_molecule, 1))
        for first in range(start, end, step):
            span = Span(region.contig, first, min(first + step, end))
            self._held += self._batches(region, span)
            # A read that starts in an insertion is placed up to its own length too early.
            settled = span.end - self._options.read_length if span.end < region.end else region.end
            yield self._release(settled)

    def _release(self, settled: int) -> bytes:
        """The held records that lie before `settled`, sorted."""
        ready, held = [], []
        for records, positions in self._held:
            early = positions < settled
            ready.append((records[early], positions[early]))
            if not early.all():
                held.append((records[~early], positions[~early]))
        self._held = held
        order = np.argsort(np.concatenate([batch[1] for batch in ready]), kind="stable")
        return stack(batch[0] for batch in ready)[order].tobytes()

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
            count = random.poisson((last - first) * options.depth / (2 * self._bases_of_depth))
            starts = np.sort(random.integers(first, last, count))
            lengths = options.fragment_length * random.normal(1, FRAGMENT_SPREAD, count)
            lengths = lengths.clip(options.read_length, options.longest_fragment).astype(np.int64)
            if options.follows_molecules:
                pairs, labels = self._read_copies(window, origin, haplotype, starts, lengths)
            else:
                pairs = sequence(random, window, haplotype, starts, lengths, options.read_length)
                count = len(pairs.starts)
                labels = _Labels(self._names(np.arange(count)), random.integers(2, size=count))
            self._molecules_made += count
            yield self._encode(pairs, labels, span.contig, origin), pairs.starts.ravel() + origin

    def _names(self, molecules: Array) -> Text:
        return concat(f"{self.name}:", numerals(self._molecules_made + 1 + molecules))

    def _read_copies(
        self, window: Array, origin: int, haplotype: Haplotype, starts: Array, lengths: Array
    ) -> tuple[Pairs, _Labels]:
        options, random = self._options, self._random
        spikes = self.spikes.between(origin, origin + len(window))
        copies = amplify(random, haplotype, starts, lengths, spikes, origin, options)
        pairs = sequence(
            random, window, copies.sequence, copies.starts, copies.lengths, options.read_length
        )
        molecules, strands = copies.molecules[pairs.fragments], copies.strands[pairs.fragments]
        names = self._names(molecules)
        if options.umi == "none":
            return pairs, _Labels(names, strands)
        ranks = numerals(copies.ranks[pairs.fragments] + 1)
        names = concat(names, ":", _STRAND_LETTERS[strands], ":", ranks)
        return pairs, _Labels(names, strands, read_umis(random, molecules, strands, options))

    def _encode(self, pairs: Pairs, labels: _Labels, contig: int, origin: int) -> Text:
        count = len(pairs.starts)
        heads = np.empty((count, 2), bam_output.RECORD_HEAD)
        heads["contig"] = heads["mate_contig"] = contig
        heads["position"] = pairs.starts + origin
        heads["mate_position"] = heads["position"][:, ::-1]
        heads["mapping_quality"], heads["operations"] = MAPPING_QUALITY, pairs.operations
        heads["flags"] = _FLAGS[labels.strands]
        heads["template_length"] = np.outer(pairs.ends[:, 1] - pairs.starts[:, 0], [1, -1])

        rows = np.arange(2 * count)
        groups = Text.of(self.read_groups)[self._random.integers(LANES, size=count)]
        widest = pairs.operations.max(initial=0)
        operations = pairs.cigars[..., :widest][np.arange(widest) < pairs.operations[..., None]]
        cigars = bam_output.cigar_strings(operations, pairs.operations.ravel())
        shape = (2 * count, self._options.read_length)
        tags = [
            *bam_output.integer_tag("NM", pairs.edits.ravel()),
            *bam_output.string_tag("MC", cigars[rows ^ 1]),
            *bam_output.string_tag("RG", groups[rows // 2]),
        ]
        if labels.umis is not None:
            tags += bam_output.integer_tag("MQ", np.full(len(rows), MAPPING_QUALITY))
            tags += bam_output.string_tag("RX", labels.umis[rows // 2])
        return bam_output.encode_records(
            heads.ravel(),
            pairs.ends.ravel() + origin,
            labels.names[rows // 2],
            operations,
            bam_output.as_rows(pairs.bases.reshape(shape)),
            bam_output.as_rows(pairs.qualities.reshape(shape)),
            tags,
        )
