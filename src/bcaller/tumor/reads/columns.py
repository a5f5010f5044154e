"""A read as 100 columns of its alignment. One byte holds a column's reference and read symbols."""

import numpy as np

from bcaller.formats.genome.reference import N
from bcaller.formats.tables.text import Text
from bcaller.native.jit import Array, inline

COLUMNS = 100
MAX_INDEL = 45  # longer ones are not learned, and not taken for mutations
SYMBOLS = "ACGT-"
GAP = 4
BLANK = GAP * len(SYMBOLS) + GAP  # no column: before the read, or at an N of the reference

_CODES = np.arange(BLANK + 1)
REFERENCE_OF, READ_OF = np.divmod(_CODES, len(SYMBOLS))
DIFFERS = REFERENCE_OF != READ_OF
_COMPLEMENT = np.array([3, 2, 1, 0, GAP])
_COMPLEMENTED = (_COMPLEMENT[REFERENCE_OF] * len(SYMBOLS) + _COMPLEMENT[READ_OF]).astype(np.uint8)
_LETTERS = np.frombuffer(SYMBOLS.encode(), np.uint8)


@inline
def aligned(reference: int, read: int) -> int:
    """The column of a reference base, and the read's base or GAP."""
    return BLANK if reference == N else reference * (GAP + 1) + read


@inline
def inserted(base: int) -> int:
    return GAP * (GAP + 1) + base


def reverse_complement(reads: Array) -> Array:
    return _COMPLEMENTED[reads[..., ::-1]]


def spell(reads: Array) -> tuple[list[str], list[str]]:
    """The reference's row and the read's row of each. A blank is a gap in both."""
    lengths = np.full(len(reads), reads.shape[1])
    rows = (
        Text.packed(_LETTERS[side[reads]].ravel(), lengths).tolist()
        for side in (REFERENCE_OF, READ_OF)
    )
    return next(rows), next(rows)
