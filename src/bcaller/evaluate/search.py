"""Find the most truth and query records that spell the same two haplotypes.

This is the problem that vcfeval solves (Cleary et al. 2015). Records are taken in order, and each
is left out or put on a haplotype. A path ends when truth and query disagree on a base; paths with
the same future merge. So a cluster needs no fixed width: it lasts while several paths are alive.
"""

from typing import Any, NamedTuple

import numpy as np

from bcaller.evaluate.edits import mix
from bcaller.native.jit import Array, helper, inline, kernel

MAX_PATHS = 2048
_MAX_STEPS = 1 << 22  # inclusions remembered, over all the paths of a cluster
_MAX_PENDING = 1 << 23  # bases spelled by one side only, over all live paths
_MAX_LAG = 255  # paths this far out of step rank alike

_PATH = np.dtype(
    [
        ("digest", np.int64),
        ("cursor", np.int32, 4),  # [2 * haplotype + side]: the next reference base to spell
        ("lead", np.int32, 2),  # by haplotype: bases that truth (+) or query (-) is ahead
        ("pending", np.int32, 2),  # and where those bases are kept
        ("included", np.int32),
        ("step", np.int32),  # the latest inclusion, or -1
        ("slot", np.int32),
    ],
    align=True,
)
_STEP = np.dtype([("previous", np.int32), ("edit", np.int32), ("opens", np.bool_)], align=True)


class Matching(NamedTuple):
    groups: Array  # edits that match only together share a number; -1 for those left out
    bounded: int  # clusters in which paths were dropped, so that a better matching may exist


class _Problem(NamedTuple):
    edits: Array
    inserted: Array
    bases: Array
    starts: Array  # of the edits, then the end of `bases`
    upcoming: Array  # [side, i]: the side's first edit from i on


def search_order(edits: Array) -> Array:
    """By start, with insertions before the records that replace the base after them."""
    start = edits["start"].astype(np.int64)
    inserts = (edits["key"] != 0) & (edits["end"] == start[:, None])
    return np.argsort(2 * start + ~(inserts[:, 0] | inserts[:, 1]), kind="stable")


def best_matching(
    edits: Array, inserted: Array, bases: Array, max_paths: int = MAX_PATHS
) -> Matching:
    """Match edits that are in `search_order`."""
    count = len(edits)
    upcoming = np.full((2, count + 1), count, np.int32)
    upcoming[edits["is_query"].astype(np.intp), np.arange(count)] = np.arange(count)
    upcoming = np.minimum.accumulate(upcoming[:, ::-1], axis=1)[:, ::-1].copy()
    starts = np.append(edits["start"], len(bases)).astype(np.int32)
    included, opens = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    bounded = _search(
        _Problem(edits, inserted, bases, starts, upcoming),
        np.zeros((2, 3 * max_paths + 1), _PATH),
        np.empty((2, _MAX_PENDING), np.uint8),
        np.empty(_MAX_STEPS, _STEP),
        np.full(1 << (8 * max_paths).bit_length(), -1, np.int32),
        np.zeros(_MAX_LAG + 1, np.int32),
        included,
        opens,
    )
    return Matching(np.where(included, np.cumsum(opens) - 1, -1), bounded)


@kernel
def _search(
    problem: _Problem,
    paths: Array,
    pending: Array,
    steps: Array,
    slots: Array,
    lag_counts: Array,
    included: Array,
    opens: Array,
) -> int:
    return _walk(problem, paths, pending, steps, slots, lag_counts, included, opens)


@helper
def _walk(
    problem: _Problem,
    paths: Array,
    pending: Array,
    steps: Array,
    slots: Array,
    lag_counts: Array,
    included: Array,
    opens: Array,
) -> int:
    max_paths = paths.shape[1] // 3
    live, step_count, bounded, dropped = 1, 0, 0, False
    for index in range(4):
        paths[0, 0]["cursor"][index] = problem.starts[0]
    paths[0, 0]["step"] = -1
    for index in range(len(problem.edits)):
        old, new = paths[index & 1], paths[~index & 1]
        old_bases, new_bases = pending[index & 1], pending[~index & 1]
        keys = problem.edits[index]["key"]
        born = used = 0
        for number in range(live):
            parent = old[number]
            # Choice 0 leaves the record out; 1 and 2 are its two phasings.
            for choice in range(2 if keys[0] == keys[1] or _is_symmetric(parent) else 3):
                child = new[born]
                child["digest"] = 0
                end = _extend(problem, index, choice, 0, parent, child, old_bases, new_bases, used)
                if end >= 0:
                    end = _extend(
                        problem, index, choice, 1, parent, child, old_bases, new_bases, end
                    )
                dropped |= end == _NO_ROOM
                if end < 0:
                    continue
                score = parent["included"] + (choice > 0)
                slot = _find_slot(slots, new, child["digest"])
                if slots[slot] < 0:
                    slots[slot], child["slot"] = born, slot
                    born, used = born + 1, end
                elif new[slots[slot]]["included"] >= score:
                    continue
                kept = new[slots[slot]]
                kept["included"], kept["step"] = score, parent["step"]
                if choice:
                    step = steps[step_count]
                    step["previous"], step["edit"] = parent["step"], index
                    step["opens"] = _is_in_step(parent)
                    kept["step"] = step_count
                    step_count += 1
        for number in range(born):
            slots[new[number]["slot"]] = -1
        live = born
        allowed = max_paths if step_count + 2 * max_paths <= len(steps) else 1
        if live > allowed:
            live, dropped = _prune(new[:live], allowed, problem.starts[index + 1], lag_counts), True
        if live == 1:
            latest = new[0]["step"]
            while latest >= 0:
                included[steps[latest]["edit"]] = True
                opens[steps[latest]["edit"]] = steps[latest]["opens"]
                latest = steps[latest]["previous"]
            new[0]["step"], step_count = -1, 0
            bounded, dropped = bounded + dropped, False
    return bounded


_DISAGREES, _NO_ROOM = -1, -2


@inline
def _extend(
    problem: _Problem,
    index: int,
    choice: int,
    haplotype: int,
    parent: Any,
    child: Any,
    old_bases: Array,
    new_bases: Array,
    used: int,
) -> int:
    """Spell one haplotype as far as the next record. Returns how much of `new_bases` is used."""
    edit, allele = problem.edits[index], haplotype ^ (choice >> 1)
    lead, stored = parent["lead"][haplotype], parent["pending"][haplotype]
    truth_from, query_from = parent["cursor"][2 * haplotype], parent["cursor"][2 * haplotype + 1]
    truth_new = query_new = 0
    if choice and edit["key"][allele]:
        if (query_from if edit["is_query"] else truth_from) > edit["start"]:
            return _DISAGREES  # it overlaps an earlier record on this haplotype
        if edit["is_query"]:
            query_from, query_new = edit["end"][allele], edit["length"][allele]
        else:
            truth_from, truth_new = edit["end"][allele], edit["length"][allele]
    # Each side spells its pending bases, then those that it inserts, then the reference.
    offset, reach = edit["offset"][allele], problem.starts[index + 1]
    truth = (stored, max(lead, 0), offset, max(lead, 0) + truth_new, np.int64(truth_from))
    query = (stored, max(-lead, 0), offset, max(-lead, 0) + query_new, np.int64(query_from))
    truth_to, query_to = max(truth_from, reach), max(query_from, reach)
    truth_length, query_length = truth[3] + truth_to - truth_from, query[3] + query_to - query_from

    if truth[3] - truth_from == query[3] - query_from:
        compared = max(truth[3], query[3])  # past this, both read the same reference bases
    else:
        compared = 1 << 62
    if compared:
        # Looking on to each side's own next record ends hopeless paths early.
        compared = min(
            compared,
            truth[3] + _next_start(problem, 0, index + 1, truth_to) - truth_from,
            query[3] + _next_start(problem, 1, index + 1, query_to) - query_from,
        )
        for at in range(compared):
            if _base(problem, old_bases, truth, at) != _base(problem, old_bases, query, at):
                return _DISAGREES

    lead = truth_length - query_length
    if lead and reach == len(problem.bases) and index + 1 == len(problem.edits):
        return _DISAGREES
    if used + abs(lead) > len(new_bases):
        return _NO_ROOM
    child["cursor"][2 * haplotype], child["cursor"][2 * haplotype + 1] = truth_to, query_to
    child["lead"][haplotype], child["pending"][haplotype] = lead, used
    digest = mix(mix(child["digest"], np.int64(truth_to) << 32 | query_to), lead)
    for at in range(min(truth_length, query_length), max(truth_length, query_length)):
        new_bases[used] = _base(problem, old_bases, truth if lead > 0 else query, at)
        digest = mix(digest, new_bases[used])
        used += 1
    child["digest"] = digest
    return used


@inline
def _base(problem: _Problem, pending: Array, side: tuple[Any, ...], at: int) -> int:
    stored, pending_end, offset, inserted_end, cursor = side
    if at < pending_end:
        return pending[stored + at]
    if at < inserted_end:
        return problem.inserted[offset + at - pending_end]
    return problem.bases[cursor + at - inserted_end]


@inline
def _next_start(problem: _Problem, side: int, index: int, position: int) -> int:
    """The first place from `position` on where this side could leave the reference."""
    index = problem.upcoming[side, index]
    while problem.starts[index] < position:
        index = problem.upcoming[side, index + 1]
    return problem.starts[index]


@inline
def _is_in_step(path: Any) -> bool:
    cursor, lead = path["cursor"], path["lead"]
    return lead[0] == 0 and lead[1] == 0 and cursor[0] == cursor[1] and cursor[2] == cursor[3]


@inline
def _is_symmetric(path: Any) -> bool:
    return _is_in_step(path) and path["cursor"][0] == path["cursor"][2]


@inline
def _find_slot(slots: Array, paths: Array, digest: int) -> int:
    slot = digest & len(slots) - 1
    while slots[slot] >= 0 and paths[slots[slot]]["digest"] != digest:
        slot = slot + 1 & len(slots) - 1
    return slot


@inline
def _lag(path: Any, position: int) -> int:
    """0 for the one path that has nothing left to settle, which is therefore never dropped."""
    lag = abs(path["lead"][0]) + abs(path["lead"][1])
    for index in range(4):
        lag += path["cursor"][index] - position
    return min(lag, _MAX_LAG)


@helper
def _prune(paths: Array, allowed: int, position: int, lag_counts: Array) -> int:
    """Move the `allowed` paths that are most nearly in step to the front."""
    for lag in range(len(lag_counts)):
        lag_counts[lag] = 0
    for number in range(len(paths)):
        lag_counts[_lag(paths[number], position)] += 1
    room = allowed
    for lag in range(len(lag_counts)):
        lag_counts[lag] = min(lag_counts[lag], room)
        room -= lag_counts[lag]
    kept = 0
    for number in range(len(paths)):
        lag = _lag(paths[number], position)
        if lag_counts[lag]:
            lag_counts[lag] -= 1
            paths[kept] = paths[number]
            kept += 1
    return kept
