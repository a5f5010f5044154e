"""Share regions among threads."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from bcaller.formats.genome.regions import Regions
from bcaller.parallel import Workers
from bcaller.pileup.blocks import GRID
from bcaller.progress import progress

Result = TypeVar("Result")

_SMALLEST = 16 * GRID  # a part's flanks are read twice
_SAMPLES_A_PART = 32  # larger cohorts get shorter parts, which bounds memory
_PARTS_A_THREAD = 4


def cut_into_parts(
    regions: Regions, size: int, threads: int = 1, samples: int = 1
) -> list[Regions]:
    """By cells of at most `size`, and shorter ones for a large cohort or to keep threads busy."""
    most = size * _SAMPLES_A_PART // samples
    while size > _SMALLEST and (
        size > most or (threads > 1 and regions.bases < _PARTS_A_THREAD * threads * size // 2)
    ):
        size //= 2
    return [regions.within(span) for span in regions.cells(size)]


def each_part(
    label: str, parts: list[Regions], workers: Workers, work: Callable[[Regions], Result]
) -> Iterator[Result]:
    with progress(label, sum(part.bases for part in parts)) as advance:
        for part, result in zip(parts, workers.map(work, parts), strict=True):
            advance(part.bases)
            yield result
