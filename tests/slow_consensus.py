"""The consensus model, one read and one base at a time."""

import math
from collections import namedtuple
from itertools import groupby

Source = namedtuple("Source", "bases qualities shape")
Column = namedtuple("Column", "base quality depth errors")
_COMPLEMENT = dict(zip("ACGTN", "TGCAN", strict=True))


def either(x, y):
    return max(x, y) if abs(math.log(x / y)) >= 6 else x * (1 - y) + (1 - x) * y + 2 / 3 * x * y


def chance(quality):
    return 10 ** (-quality / 10)


def phred(error):
    return max(2, min(93, math.floor(-10 * math.log10(error) + 0.001)))


def past_mate(read, mate):
    forward, reverse = (mate, read) if read.is_reverse else (read, mate)
    if read.reference_id != mate.reference_id or forward.reference_start >= reverse.reference_end:
        return 0
    if forward.reference_end <= reverse.reference_start:
        if read.is_reverse:
            ends = [each.reference_start - each.query_alignment_start for each in (mate, read)]
        else:
            ends = [e.reference_end + e.query_length - e.query_alignment_end for e in (read, mate)]
        return max(ends[0] - ends[1], 0)

    def beyond(one):
        pairs = one.get_aligned_pairs()[:: 1 if read.is_reverse else -1]
        if read.is_reverse:
            inside = range(max(read.reference_start, mate.reference_start), 2**31)
        else:
            inside = range(min(read.reference_end, mate.reference_end))
        stop = next(
            at for at, pair in enumerate(pairs) if pair[1] is not None and pair[1] in inside
        )
        return sum(query is not None for query, _ in pairs[:stop])

    return max(beyond(read) - beyond(mate), 0)


def sources(pair, overlap):
    """Both reads of a pair as they enter the model; None for one with nothing left."""
    calls = [list(zip(read.query_sequence, read.query_qualities, strict=True)) for read in pair]
    places = [{at: query for query, at in read.get_aligned_pairs(True)} for read in pair]
    shared = places[0].keys() & places[1].keys()
    for at in shared if overlap and pair[0].reference_id == pair[1].reference_id else ():
        (one, q), (other, r) = (calls[end][places[end][at]] for end in (0, 1))
        if "N" not in (one, other):
            joint = (one if q > r else other, max(abs(q - r), 2)) if q != r else ("N", 2)
            joint = (one, min(q + r, 93)) if one == other else joint
            calls[0][places[0][at]] = calls[1][places[1][at]] = joint
    result = []
    for read, mate, own in zip(pair, pair[::-1], calls, strict=True):
        steps = "".join("MIDNM"[kind] * size for kind, size in read.cigartuples)
        if read.is_reverse:
            own, steps = [(_COMPLEMENT[base], q) for base, q in own[::-1]], steps[::-1]
        own = own[: len(own) - past_mate(read, mate)]
        bases = "".join(base if q >= 10 else "N" for base, q in own).rstrip("N")
        while len(steps.replace("D", "")) > len(bases) or steps.endswith("D"):
            steps = steps[:-1]
        result.append(Source(bases, [q for _, q in own], steps) if bases else None)
    return result


def majority(reads):
    """Longest first, a read joins every group whose CIGAR begins as its own, or founds one."""
    groups = {}
    for read in sorted(filter(None, reads), key=lambda read: -len(read.bases)):
        joined = [members for shape, members in groups.items() if shape.startswith(read.shape)]
        for members in joined or [groups.setdefault(read.shape, [])]:
            members.append(read)

    def rank(shape):
        runs = [(len(list(run)), "MID".index(kind)) for kind, run in groupby(shape)]
        return -len(groups[shape]), runs

    kept = groups[min(groups, key=rank)] if groups else []
    return [read if any(read is other for other in kept) else None for read in reads]


def shown(reads, at):
    return [(r.bases[at], r.qualities[at]) for r in reads if r and r.bases[at : at + 1] not in "N"]


def strand(reads, min_reads=1):
    reads = list(filter(None, reads))
    if len(reads) < min_reads:
        return None
    columns = []
    for at in range(sorted(len(read.bases) for read in reads)[-min_reads]):
        seen = shown(reads, at)
        errors = [(base, either(chance(q), chance(40))) for base, q in seen]
        likelihoods = {
            true: math.prod(1 - e if base == true else e / 3 for base, e in errors)
            for true in "ACGT"
        }
        *others, best = sorted(likelihoods, key=likelihoods.get)
        wrong = sum(likelihoods[base] for base in others) / sum(likelihoods.values())
        quality = phred(either(wrong, chance(45)))
        if len(reads) == 1 and seen:
            quality = phred(either(chance(seen[0][1]), chance(40)))
        if math.isclose(likelihoods[best], likelihoods[others[-1]], rel_tol=1e-10):
            best, quality = "N", 2
        disagreeing = sum(base != best for base, _ in seen)
        if len(seen) < min_reads:
            best, quality = "N", 2 * (len(reads) == 1)
        columns.append(Column(best, quality, len(seen), disagreeing))
    return columns


def duplex(top, bottom):
    columns = []
    for at, (a, b) in enumerate(zip(strand(top), strand(bottom), strict=False)):
        base = b.base if b.quality > a.quality else a.base
        quality = min(a.quality + b.quality, 93) if a.base == b.base else abs(a.quality - b.quality)
        errors = sum(base not in ("N", other) for other, _ in shown(top + bottom, at))
        if "N" in (a.base, b.base) or quality <= 2:
            base, quality = "N", 2
        columns.append(Column(base, quality, a.depth + b.depth, errors))
    return columns
