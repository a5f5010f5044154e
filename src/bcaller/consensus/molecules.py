"""From the templates of each molecule to its consensus reads."""

from typing import Any, NamedTuple

import numpy as np

from bcaller.consensus import prepare, schema
from bcaller.consensus.alignment import PLACEMENT, SHAPE, Shapes, keep_majority, place_consensus
from bcaller.consensus.encode import Style, put_read
from bcaller.consensus.filters import Filters, Limits, apply_filters, deep_enough
from bcaller.consensus.model import Model, make_model
from bcaller.consensus.options import Calling
from bcaller.consensus.prepare import SOURCE, Pool, Preparation
from bcaller.consensus.strands import (
    BOTH,
    STRAND_A,
    STRAND_B,
    SUMMARY,
    Columns,
    Sums,
    call_strand,
    join_strands,
    summarize,
)
from bcaller.consensus.templates import SINGLE_END
from bcaller.formats.bam import records as bam
from bcaller.formats.tables.text import Text
from bcaller.native.jit import Array, helper, inline, kernel

MAX_OPERATIONS = 65_000  # a consensus' CIGAR must fit in BAM's own field
_GROWTH, _OVERHEAD = 14, 600  # a consensus record's most bytes: times its largest source, and more


class ReferenceBases(Exception):
    """A read has = for a base."""


class Settings(NamedTuple):
    preparation: Preparation
    model: Model
    min_reads: Limits
    filters: Filters
    style: Style


class _Room(NamedTuple):
    """Scratch space for the largest molecule. Where there are two, they are R1's and R2's."""

    raw: Pool
    pool: Pool
    sources: Array
    shapes: Shapes
    sums: Sums
    columns: tuple[Columns, Columns]
    placements: Array
    operations: Array
    votes: Array


def make_settings(calling: Calling, prefix: str, duplex: bool) -> Settings:
    def limits(given: tuple[float, ...], unused: float) -> Any:
        three = (*given, given[-1], given[-1])[:3] if duplex else (given[0], unused, unused)
        return tuple(map(float, three))

    def filters(options: Calling) -> tuple[Any, ...]:
        return (
            limits(options.min_depth, 0),
            limits(options.max_read_error_rate, 1),
            limits(options.max_base_error_rate, 1),
            float(options.max_no_calls),
            float(options.min_mean_quality),
            options.require_strand_agreement,
        )

    name = Text.of([f"{prefix}:"]).data
    return Settings(
        Preparation(
            calling.quality_shift, calling.quality_cap, calling.min_input_quality, calling.overlap
        ),
        make_model(calling.error_pre_umi, calling.error_post_umi),
        limits(calling.min_reads, 0),
        Filters(calling.min_quality, filters(calling) != filters(Calling()), *filters(calling)),
        Style(name, duplex, calling.unmapped, calling.per_base_tags),
    )


def call_molecules(
    data: Array, records: Array, templates: Array, edges: Array, settings: Settings
) -> tuple[Text, Array]:
    """The consensus records of templates[edges[i]:edges[i + 1]], and the reads of each fate."""
    ends = np.column_stack([templates["first"], templates["second"]])

    def by_molecule(field: str, reduce: Any) -> Array:
        values = np.append(records[field], 0)[ends]
        return reduce.reduceat(reduce(values[:, 0], values[:, 1]), edges[:-1], dtype=np.int64)

    longest, reads = int(records["length"].max()) + 2, int(np.diff(edges).max())
    room = _Room(
        Pool(*np.empty((2, 2 * longest), np.uint8)),
        Pool(*np.empty((2, by_molecule("length", np.add).max()), np.uint8)),
        np.empty((2, reads), SOURCE),
        Shapes(
            np.empty(by_molecule("operations", np.add).max(), np.int64),
            np.empty(reads, SHAPE),
            np.empty(reads, np.int64),
        ),
        Sums(np.empty(longest), np.empty(longest, np.int32), np.empty(longest, np.uint8)),
        (_columns(longest), _columns(longest)),
        np.zeros(2, PLACEMENT),
        np.empty((2, int(records["operations"].max()) + 2), np.int64),
        np.empty(4 * int(templates["umi_size"].max()), np.int32),
    )
    out = np.empty(2 * (_GROWTH * by_molecule("size", np.maximum) + _OVERHEAD).sum(), np.uint8)
    bounds, fates = np.zeros(2 * len(edges), np.int64), np.zeros(len(schema.FATES), np.int64)
    count = _call_all((data, records, templates), edges, settings, room, (out, bounds, fates))
    if count < 0:
        raise ReferenceBases
    return Text(out[: bounds[count]], bounds[:count], bounds[1 : count + 1]), fates


def _columns(length: int) -> Columns:
    letters, counts = np.zeros((2, 3, length), np.uint8), np.zeros((2, 3, length), np.uint16)
    return Columns(letters[0], letters[1], counts[0], counts[1], np.zeros(3, SUMMARY))


@helper
def _prepare(
    family: tuple[Array, Array, Array],
    top: int,
    how: Preparation,
    raw: Pool,
    pool: Pool,
    sources: Array,
) -> bool:
    """R1 of the first `top` templates and R2 of the rest make sources[0]. False for = as a base."""
    data, records, templates = family
    filled, half = 0, len(raw.bases) // 2
    for index, template in enumerate(templates):
        pair, ends = (template["first"], template["second"]), 1 + (template["second"] >= 0)
        readable = 0
        for end in range(ends):
            source, record = sources[end ^ (index >= top), index], records[pair[end]]
            source["record"], source["template"], source["at"] = pair[end], index, filled
            source["length"], source["fate"] = record["length"], schema.NO_BASE_QUALITIES
            filled += record["length"]
            if prepare.has_qualities(data, record):
                source["fate"], readable = schema.USED, readable + 1
                if not prepare.unpack(data, record, raw, end * half, how):
                    return False
        mated = readable == 2 and prepare.on_one_contig(data, records[pair[0]], records[pair[1]])
        if mated and how.overlap:
            prepare.reconcile(data, records[pair[0]], records[pair[1]], raw, half)
        for end in range(ends):
            source, record = sources[end ^ (index >= top), index], records[pair[end]]
            if mated:
                source["length"] -= prepare.past_mate(data, record, records[pair[1 - end]])
            if source["fate"] == schema.USED:
                prepare.finish(record, raw, end * half, pool, source, how.min_input_quality)
    return True


@inline
def _on_one_strand(records: Array, sources: Array) -> bool:
    reversed_reads = 0
    for source in sources:
        reversed_reads += records[source["record"]]["flag"] & bam.REVERSE != 0
    return reversed_reads % len(sources) == 0


@helper
def _call_duplex(sources: Array, top: int, settings: Settings, room: _Room) -> int:
    """Call both reads. Returns the fate of the reads that were still in use."""
    found = 0  # a bit for each read and strand that has a consensus
    for end, out in enumerate(room.columns):
        for row in range(BOTH):
            own = sources[end][top:] if row == STRAND_B else sources[end][:top]
            call_strand(own, room.pool, settings.model, 1, room.sums, out, row)
            found |= (out.summaries[row]["length"] > 0) << 2 * end + row
    if found == 0b1010 and not settings.min_reads[2]:  # only the second strand is left
        for end, out in enumerate(room.columns):
            own = sources[end][top:]
            call_strand(own, room.pool, settings.model, 1, room.sums, out, STRAND_A)
            out.summaries[STRAND_B]["length"] = 0
    elif found not in (0b1111, 0b0101):
        return schema.TOO_FEW_READS
    for end, out in enumerate(room.columns):
        join_strands(sources[end], room.pool, out)
        for row in range(BOTH + 1):
            summarize(out, row)
        a, b = out.summaries[STRAND_A]["most"], out.summaries[STRAND_B]["most"]
        if not deep_enough(a + b, a, b, settings.min_reads):
            return schema.TOO_FEW_READS
    return schema.USED


@inline
def _retire(sources: Array, fate: int) -> None:
    for source in sources:
        source["fate"] = source["fate"] or fate


@helper
def _call_simplex(sources: Array, settings: Settings, room: _Room) -> int:
    fate, min_reads = schema.USED, int(settings.min_reads[0])
    for end in range(len(sources)):
        out = room.columns[end]
        call_strand(sources[end], room.pool, settings.model, min_reads, room.sums, out, STRAND_A)
        summarize(out, STRAND_A)
        if not out.summaries[STRAND_A]["length"]:
            _retire(sources[end], schema.TOO_FEW_READS)
            fate = schema.ORPHAN
    return fate


@inline
def _objection(templates: Array, top: int, settings: Settings) -> int:
    if settings.style.duplex and templates[0]["strand"] == SINGLE_END:
        return schema.UNPAIRED
    if deep_enough(len(templates), top, len(templates) - top, settings.min_reads):
        return schema.USED
    lone = top == len(templates) and settings.min_reads[2] > 0
    return schema.SINGLE_STRAND if lone else schema.TOO_FEW_READS


@helper
def _call(
    family: tuple[Array, Array, Array], sources: Array, top: int, settings: Settings, room: _Room
) -> int:
    data, records, templates = family
    for end in range(len(sources)):
        if top < len(templates) and not _on_one_strand(records, sources[end]):
            return schema.STRAND_COLLISION
        if len(templates) > 1:
            keep_majority(data, records, sources[end], room.shapes)
    if settings.style.duplex:
        fate, row = _call_duplex(sources, top, settings, room), BOTH
    else:
        fate, row = _call_simplex(sources, settings, room), STRAND_A
    for end in range(len(sources)):
        if fate or not apply_filters(room.columns[end], row, settings.filters):
            return fate or schema.FILTERED
        placement, length = room.placements[end], room.columns[end].summaries[row]["length"]
        if settings.style.unmapped:
            placement["contig"], placement["start"], placement["flag"] = -1, -1, bam.UNMAPPED
        else:
            place_consensus(data, records, sources[end], length, placement, room.operations[end])
    for end in range(2 if len(sources) == 2 else 0):  # an unmapped read lies with its mate
        own, mate = room.placements[end], room.placements[1 - end]
        if mate["operations"] and not own["operations"]:
            own["contig"], own["start"] = mate["contig"], mate["start"]
    return schema.USED


@kernel
def _call_all(
    batch: tuple[Array, Array, Array],
    edges: Array,
    settings: Settings,
    room: _Room,
    results: tuple[Array, Array, Array],
) -> int:
    out, bounds, fates = results
    count, flat = 0, room.sources.reshape(-1)
    for molecule in range(len(edges) - 1):
        templates = batch[2][edges[molecule] : edges[molecule + 1]]
        family, size = (batch[0], batch[1], templates), len(templates)
        ends, top = 1 + (templates[0]["second"] >= 0), 1
        while top < size and templates[top]["strand"] == templates[0]["strand"]:
            top += 1
        fate = _objection(templates, top, settings)
        if fate:
            fates[fate] += ends * size
            continue
        sources = flat[: ends * size].reshape(ends, size)
        if not _prepare(family, top, settings.preparation, room.raw, room.pool, sources):
            return -1
        fate = _call(family, sources, top, settings, room)
        for source in flat[: ends * size]:
            fates[source["fate"] or fate] += 1
        for end in range(0 if fate else ends):
            bounds[count + 1] = put_read(
                out,
                bounds[count],
                family,
                sources[end],
                room.columns[end],
                room.placements,
                end,
                room.operations[end],
                room.votes,
                settings.style,
            )
            count += 1
    return count
