"""Uncompressed BAM as bounded batches of checked records."""

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.bam import records as bam_records
from bcaller.native.inflate import PIECE_ROOM, Pieces
from bcaller.native.jit import Array

BATCH_BYTES = 1 << 23
STEP_BYTES = 1 << 18  # records are checked while still in the cache; also the most read in vain
_GROWTH = 4  # of the buffer, whose untouched part takes no memory


def unsorted(source: object) -> InputError:
    return InputError(
        source,
        "is not a BAM or CRAM sorted by coordinate, or its index is another file's",
        "run `samtools sort`, then `samtools index`",
    )


class RecordStream:
    """Checked records in file order. They stay in `data` until the reader discards them."""

    def __init__(
        self,
        pieces: Pieces,
        source: object,
        contigs: int,
        span: tuple[int, int, int] = bam_records.ANYWHERE,
        batch_bytes: int = BATCH_BYTES,
    ) -> None:
        """`contigs` is how many the header lists."""
        self._pieces, self.source, self._contigs = pieces, source, contigs
        self._span, self._batch_bytes = span, batch_bytes
        self.data = np.empty(batch_bytes + 4 * STEP_BYTES, np.uint8)
        self._records = self._room_for(self.data)
        self._count = self._checked = self._filled = 0
        self._latest = -1
        self._has_begun = self.finished = False

    @staticmethod
    def _room_for(data: Array) -> Array:
        return np.empty(len(data) // bam_records.NAME_AT + 1, bam_records.RECORD)

    @property
    def records(self) -> Array:
        return self._records[: self._count]

    @property
    def size(self) -> int:
        """The bytes that are held."""
        return self._filled

    @property
    def frontier(self) -> int:
        """Every read of the span that starts before this position has been read."""
        return self._span[2] if self.finished else self._latest

    def read_batch(self) -> None:
        """Read on by a batch, or by a share of what is held: deep piles cost linear time."""
        if self._checked and not self._count:  # records before the span, which a seek passes over
            self.keep(np.zeros(0, np.bool_))
        goal = self._filled + max(self._batch_bytes, self._filled // _GROWTH)
        while self._filled < goal and not self.finished:
            step = STEP_BYTES if self._has_begun else 1  # the first piece may show the span empty
            ended = self._fill(min(goal, self._filled + step))
            status, self._checked, self._count, self._latest = bam_records.index_records(
                self.data,
                self._checked,
                self._filled,
                self._records,
                self._count,
                self._span,
                self._contigs,
                self._latest,
            )
            cut_short = ended and status == bam_records.NEEDS_MORE and self._checked < self._filled
            if status == bam_records.CORRUPT or cut_short:
                raise InputError(
                    self.source,
                    "has a corrupt record or one over 64 MB, or an index that is another file's",
                    "run `samtools index` again, or copy the file again",
                )
            if status == bam_records.UNSORTED:
                raise unsorted(self.source)
            self.finished = ended or status == bam_records.PAST_SPAN

    def _fill(self, goal: int) -> bool:
        """Append bytes up to `goal` or a little past it. Returns whether the file has ended."""
        while self._filled < goal:
            self._make_room(PIECE_ROOM)
            room = self.data[self._filled :]
            try:
                piece = np.frombuffer(
                    self._pieces.send(room if self._has_begun else None), np.uint8
                )
            except StopIteration:
                return True
            self._make_room(len(piece))
            self.data[self._filled : self._filled + len(piece)] = piece  # free if it is there
            self._filled, self._has_begun = self._filled + len(piece), True
        return False

    def _make_room(self, size: int) -> None:
        if self._filled + size + bam_records.SPARE_BYTES > len(self.data):
            data, records = self.data[: self._filled], self.records
            self.data = np.empty(_GROWTH * (self._filled + size), np.uint8)
            self._records = self._room_for(self.data)
            self.data[: len(data)], self._records[: len(records)] = data, records

    def discard_before(self, position: int) -> None:
        """Drop the records that end at or before `position`."""
        self.keep(self.records["end"] > position)

    def keep(self, chosen: Array) -> None:
        """Drop the records that this mask does not choose."""
        unchecked = self.data[self._checked : self._filled]
        self._count, self._checked = bam_records.keep_records(self.data, self.records, chosen)
        self._filled = self._checked + len(unchecked)
        self.data[self._checked : self._filled] = unchecked
