"""A table of contexts as examples."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bcaller.context.examples import Examples, no_change
from bcaller.errors import InputError
from bcaller.formats.genome.reference import N, encode
from bcaller.formats.tables.frames import Block, Table, strings
from bcaller.formats.tables.rows import open_text
from bcaller.native.jit import Array

_SIDES = (re.compile(r"left(_?\d+|_flank)?"), re.compile(r"context|right(_?\d+|_flank)?"))
_LABELS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "fp"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", "tp"), False),
}
_CODES = encode(bytes(range(256))).copy()
_CODES[[byte for byte in range(256) if chr(byte) not in "ACGTNRYSWKMBDHVacgtnryswkmbdhv"]] = N + 1


def is_vcf(path: Path) -> bool:
    if path.suffix.lower() == ".bcf":
        return True
    with open_text(path) as handle:
        return handle.read(16) == "##fileformat=VCF"


class ContextTable:
    """Its `context` or `right` column follows the call, and its `left` one leads up to it."""

    def __init__(self, path: Path) -> None:
        def is_header(cells: list[str]) -> bool:
            return any(side.fullmatch(cell) for side in _SIDES for cell in cells)

        self.table = Table(path, is_header, "a column context")
        names = [name.lower() for name in self.table.names]
        self._sides = [
            next((at for at, name in enumerate(names) if side.fullmatch(name)), None)
            for side in _SIDES
        ]

    def blocks(self, flanks: tuple[int, int]) -> Iterator[tuple[Block, Examples]]:
        """Flanks are as long as is asked or as the first row's, whichever is less."""
        widths: list[int] = []
        for block in self.table.blocks(range(len(self.table.names))):
            widths = widths or [
                0 if column is None else min(most, max(int(block.text(column).lengths[0]), 1))
                for column, most in zip(self._sides, flanks, strict=True)
            ]
            left, right = (self._flank(block, side, widths[side]) for side in range(2))
            yield block, Examples(left, right, no_change(len(block)))

    def _flank(self, block: Block, side: int, width: int) -> Array:
        column = self._sides[side]
        if column is None or not width:
            return np.zeros((len(block), 0), np.uint8)
        text = block.text(column)
        if (short := text.lengths < width).any():
            raise block.fault(
                int(short.argmax()), column, f"not {width} bases", "give all one length"
            )
        codes = _CODES[
            text.data[(text.starts if side else text.ends - width)[:, None] + np.arange(width)]
        ]
        if (codes > N).any():
            raise block.fault(int(codes.max(axis=1).argmax()), column, "not DNA", "correct it")
        return codes

    def labelled(self, flanks: tuple[int, int]) -> Iterator[Examples]:
        label = self.table.find("wrong", "decision")
        contig, position = self.table.find("chrom"), self.table.find("pos")
        if label is None:
            raise InputError(
                self.table.path, "has no column wrong", "add one: 1 for a wrong call, else 0"
            )
        contigs: dict[str, int] = {}
        for block, examples in self.blocks(flanks):
            words, rows = np.unique(
                np.strings.lower(strings(block.text(label))), return_inverse=True
            )
            if unknown := [at for at, word in enumerate(words) if word not in _LABELS]:
                raise block.fault(
                    int(np.isin(rows, unknown).argmax()), label, "not 0 or 1", "correct it"
                )
            wrong, places = np.array([_LABELS[word] for word in words])[rows], None
            if contig is not None and position is not None:
                names, rows = np.unique(strings(block.text(contig)), return_inverse=True)
                numbers = np.array([contigs.setdefault(name, len(contigs)) for name in names])
                positions = np.nan_to_num(block.numbers([position])[:, 0])
                if (bad := (positions % 1 != 0) | (positions < 0) | (positions >= 2**31)).any():
                    raise block.fault(int(bad.argmax()), position, "not a position", "correct it")
                places = numbers[rows] << 32 | positions.astype(np.int64)
            yield Examples(examples.left, examples.right, examples.change, {}, wrong, places)
