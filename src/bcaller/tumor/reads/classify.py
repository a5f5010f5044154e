"""Give each read of a BAM or CRAM a class."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from bcaller.errors import InputError
from bcaller.formats.bam import records as bam
from bcaller.formats.bam.read_groups import choose_sample
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.bam.whole_reads import INDEX_WINDOW, batches, rows_of
from bcaller.formats.genome.alleles import SHORT_SHIFT
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span, select_regions
from bcaller.formats.genome.scattered import by_stretch
from bcaller.formats.io.remote import Location
from bcaller.formats.tables.frames import arrow_strings
from bcaller.formats.tables.hashing import hash_rows
from bcaller.formats.tables.text import Text, concat
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup.alignments import OUTCOMES, Alignments, select_reads
from bcaller.pileup.filters import ReadFilters, SampleReads
from bcaller.prior.schema import Prior
from bcaller.progress import progress
from bcaller.tumor.reads.columns import BLANK, COLUMNS, DIFFERS
from bcaller.tumor.reads.encoding import Masks, encode_reads
from bcaller.tumor.reads.germline import common_alleles, own_alleles
from bcaller.tumor.reads.network import Network
from bcaller.tumor.reads.options import Classifying
from bcaller.tumor.reads.results import PLACES, results_writer, schema

MIN_BASES = 55
_LAST_ASCII = 127
_MASKED, _READS_TO_JUDGE = "masked", 100

log = logging.getLogger(__name__)


class _Classifier:
    def __init__(self, path: Location, job: Classifying) -> None:
        self._job, self._network, self._reference = (
            job,
            Network.read(job.model),
            Reference(job.fasta),
        )
        self._file = ReadsFile(path, self._reference)
        self._sample = choose_sample(self._file.read_groups, job.sample, path)
        regions = select_regions(self._reference, job.regions, job.bed)
        if regions is None:
            self._file.require_all_contigs()
        self.regions = Regions.whole(self._reference) if regions is None else regions
        self._prior = Prior(job.prior, self._reference) if job.prior else None
        contigs = set(self.regions.contigs)
        self._own = (
            own_alleles(job.germline, self._reference, self._sample, contigs)
            if job.germline
            else {}
        )
        self._plain = self._network.probabilities(np.full((1, COLUMNS), BLANK, np.uint8))
        identity = hashlib.sha256(job.model.read_bytes()).hexdigest()
        self.schema = schema(self._network.classes, self._sample, identity)

    def batches(self) -> Iterator[tuple[int, Array, Array]]:
        """Copies of the records that start in the regions."""
        spans = self.regions.on(self._file.contigs).widened(self._reference, 0, INDEX_WINDOW)
        with progress("classifying", spans.bases) as advance:
            for span in spans:
                reached = span.start
                for data, records in batches(self._file.stream(span, self._job.batch_bytes)):
                    starts = records["start"]
                    own = records[
                        (starts >= span.start) & self.regions.contains(span.contig, starts)
                    ]
                    for rows in by_stretch(own["start"]):
                        copy, part = concat(rows_of(data, own[rows])), own[rows]
                        part["offset"] = copy.starts
                        yield span.contig, np.pad(copy.data, (0, bam.SPARE_BYTES)), part
                    advance(max(starts[-1] - reached, 0))
                    reached = max(starts[-1], reached)
                advance(span.end - reached)

    def _masks(self, contig: int, records: Array) -> Masks:
        span = Span(
            contig, int(records["start"].min()) - SHORT_SHIFT - 1, int(records["end"].max()) + 1
        )
        keys = self._own.get(contig, np.zeros(0, np.int64))
        keys = keys[slice(*keys.searchsorted([span.start << 32, span.end << 32]))]
        if self._prior:
            keys = np.union1d(
                keys, common_alleles(self._prior, span._replace(start=max(span.start, 0)))[0]["key"]
            )
        return Masks(self._reference.fetch(*span), span.start, keys, self._job.min_base_quality)

    def _choose(
        self, alignments: Alignments, records: Array, outcomes: Counter[str]
    ) -> tuple[Array, Text]:
        """The reads to classify, and their names."""
        offsets = records["offset"][alignments.reads["record"]]
        starts = offsets + bam.NAME_AT
        names = Text(
            alignments.data, starts, starts + alignments.data[offsets + bam.NAME_SIZE_AT] - 1
        )
        keep = alignments.reads["length"] >= MIN_BASES
        outcomes["too_short"] = int((~keep).sum())
        if self._job.fraction < 1:  # by name, so that mates stay together in any shard
            luck = (
                hash_rows(names.data, names.starts, names.ends) / 2.0**64
                + self._job.seed * 0.618034
            ) % 1
            outcomes["not_sampled"] = int((keep & (luck >= self._job.fraction)).sum())
            keep &= luck < self._job.fraction
        outcomes["used"] = int(keep.sum())
        reads = alignments.reads[keep]
        middles = alignments.data[reads["sequence"] + reads["length"]]  # a quality, mid-read
        outcomes[_MASKED] = int((middles < self._job.min_base_quality).sum())
        names = concat(names[keep])
        if names.data.max(initial=0) > _LAST_ASCII:  # SAM forbids them, and Parquet needs UTF-8
            raise InputError(self._file.path, "has a read name that is not ASCII", "rename it")
        return np.flatnonzero(keep), names

    def classify(self, batch: tuple[int, Array, Array]) -> tuple[pa.RecordBatch, Counter[str]]:
        contig, data, records = batch
        own = SampleReads([self._file], self._sample, ReadFilters(self._job.min_mapping_quality))
        alignments, reasons = select_reads(data, records, own.selection(contig))
        outcomes = Counter(dict(zip(OUTCOMES, np.bincount(reasons).tolist(), strict=False)))
        chosen, names = self._choose(alignments, records, outcomes)
        reads = encode_reads(alignments, chosen, self._masks(contig, records))
        differences = np.count_nonzero(DIFFERS[reads], axis=1)
        chances = np.repeat(self._plain, len(reads), axis=0)
        chances[differences > 0] = self._network.probabilities(reads[differences > 0])
        chances, own = chances.round(PLACES), records[alignments.reads["record"][chosen]]
        columns = [
            arrow_strings(names),
            pa.DictionaryArray.from_arrays(
                np.zeros(len(reads), np.int32), [self._reference.names[contig]]
            ),
            own["start"] + 1,
            own["flag"],
            differences.astype(np.uint8),
            pa.DictionaryArray.from_arrays(
                chances.argmax(axis=1).astype(np.int32), self._network.classes
            ),
            *chances.T.astype(np.float32, order="C"),
        ]
        return pa.record_batch(columns, schema=self.schema), outcomes


def classify_reads(path: Location, prefix: Path, job: Classifying) -> Counter[str]:
    """Returns how many reads met each outcome."""
    classifier, outcomes = _Classifier(path, job), Counter[str]()
    if not (job.prior or job.germline):
        log.warning("with no --prior or --germline, inherited alleles are taken for mutations")
    inputs = [path, job.fasta, job.model, job.prior, job.germline, job.bed]
    with (
        results_writer(prefix, classifier.schema, inputs) as write,
        Workers(job.threads) as workers,
    ):
        for batch, counts in workers.map(classifier.classify, classifier.batches()):
            write(batch)
            outcomes += counts
        masked = outcomes.pop(_MASKED, 0)
        if outcomes["used"] >= _READS_TO_JUDGE and 2 * masked > outcomes["used"]:
            raise InputError(
                path,
                f"has most base qualities under {job.min_base_quality}, so no mutation would show",
                "lower --min-base-quality",
            )
    left_out = ", ".join(
        f"{count:,} {outcome}" for outcome, count in outcomes.items() if outcome != "used"
    )
    level = (
        logging.WARNING
        if 2 * (outcomes["used"] + outcomes["not_sampled"]) < outcomes.total()
        else logging.INFO
    )
    log.log(level, "classified %s reads; left out %s", f"{outcomes['used']:,}", left_out or "none")
    return outcomes
