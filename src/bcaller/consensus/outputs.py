"""Write records and metrics: both, or neither."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pysam

from bcaller.consensus.schema import REMEDIES, Metrics
from bcaller.errors import InputError
from bcaller.formats.bam.whole_reads import WholeReads, batches, by_place, rows_of
from bcaller.formats.bam.writer import bam_writer, pack_records
from bcaller.formats.io.output import Inputs, staged
from bcaller.formats.tables.sorting import Keyed
from bcaller.formats.tables.text import concat
from bcaller.native.jit import Array
from bcaller.parallel import Workers

_PIECE_BYTES = 1 << 22

log = logging.getLogger(__name__)


def write_records(
    path: Path,
    header: pysam.AlignmentHeader,
    pieces: Iterable[Array],
    workers: Workers,
    level: int,
    inputs: Inputs = (),
) -> None:
    with bam_writer(path, header, inputs) as write:
        for packed in workers.map(lambda piece: pack_records(piece, level), pieces):
            write(packed)


def as_bytes(pieces: Iterable[Keyed]) -> Iterator[Array]:
    return (concat(part.rows).data for piece in pieces for part in piece.cut(_PIECE_BYTES))


def sorted_records(path: Path, batch_bytes: int = 1 << 18) -> Iterator[Keyed]:
    """A sorted BAM as pieces to merge."""
    for data, records in batches(WholeReads(path).stream(batch_bytes)):
        yield by_place(concat(rows_of(data, records)))


@contextmanager
def metrics_file(path: Path | None, metrics: Metrics, others: Inputs) -> Iterator[None]:
    """Write `metrics` as they stand when the block ends well. `others` are the run's files."""
    others = list(others)
    if path and any(
        isinstance(other, Path) and other.resolve() == path.resolve() for other in others
    ):
        raise InputError(
            path, "is also an input or the output", "choose another name for --metrics"
        )
    with staged(path, others) if path else nullcontext() as partial:
        yield
        if partial:
            partial.write_text(json.dumps(metrics.as_json(), indent=1) + "\n")


def conclude(metrics: Metrics, source: object) -> None:
    """Say what became of the reads, and stop if none was of use."""
    total, used = metrics.reads.total(), metrics.reads["used"]
    lost = [
        (fate, count) for fate, count in metrics.reads.most_common() if fate != "used" and count
    ]
    reasons = ", ".join(f"{count:,} {fate}" for fate, count in lost)
    if not total:
        raise InputError(source, "has no reads to use", "check the file, and -r or -R")
    if not used:
        raise InputError(source, f"no read is left of {total:,} ({reasons})", REMEDIES[lost[0][0]])
    both = f", {metrics.duplex_molecules:,} with both strands" if metrics.duplex else ""
    log.info(
        "%s",
        f"read {total:,} reads and wrote {metrics.reads_written:,}; "
        f"{metrics.molecules:,} molecules{both}",
    )
    if 2 * used < total:
        log.warning("most reads were left out (%s); %s", reasons, REMEDIES[lost[0][0]])
    elif lost:
        log.info("left out: %s", reasons)
