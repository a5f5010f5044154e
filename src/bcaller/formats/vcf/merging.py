"""Write nearby changes on one haplotype as one record."""

from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.tables.text import Text, concat, stack, where
from bcaller.native.jit import Array

MAX_SPAN = 256  # reference bases under a joined record; a longer chain stays as it is
# A line depends on its chain, the record that might extend it, and one that might overlap that.
FLANK = 4 * MAX_SPAN  # so shards that see this far on each side agree
_SNP_ONLY_INFO, _SNP_ONLY_FORMAT = ("PRIOR",), ("THETA",)
_LETTERS = np.frombuffer(BASES.encode(), np.uint8)
_NOT_BASES = bytes(byte for byte in range(256) if byte not in b"ACGT")
_ALT_DIGITS = b"123456789"


class _Changes(NamedTuple):
    """What PASS records that some sample carries do to the reference, in order along it."""

    rows: Array  # among the lines
    starts: Array  # the bases replaced, without an anchor; none for an insertion
    ends: Array
    replacements: Text
    is_plain: Array  # one ALT, of bases only, and short enough to join


class _Allele(NamedTuple):
    position: int
    ref: str
    alt: str


def merge_nearby(
    lines: Text, reference: Reference, contig: int, distance: int
) -> tuple[Array, Text]:
    """Join records with at most `distance` unchanged bases between them, on the same haplotypes.

    `lines` are sorted records of one contig, each with its newline. Returns the 0-based POS of
    each resulting line, and the lines. Records that no sample carries stay as they are.
    """
    unended = Text(lines.data, lines.starts, lines.ends - 1)
    _, pos, _, refs, alts, quals, filters, _, formats, samples = unended.fields("\t", 10)
    positions = pos.numbers().astype(np.int64) - 1
    rows = np.flatnonzero(filters.equals("PASS") & formats.fields(":", 2)[0].equals("GT"))
    rows = rows[_is_carried(samples[rows])]
    if len(rows) < 2:
        return positions, lines
    changes = _changes(rows, positions[rows], refs[rows], alts[rows])
    first_places, last_places = _places(changes.starts, changes.ends)
    reached = np.append(-1, np.maximum.accumulate(last_places)[:-1])  # by the earlier changes
    overlaps = (first_places <= reached) | np.append(first_places[1:] <= last_places[:-1], False)
    linked = _are_near(changes, changes.is_plain & ~overlaps, distance)
    before, after = changes.rows[:-1][linked], changes.rows[1:][linked]
    linked[linked] = _share_haplotypes(
        formats[before], samples[before], formats[after], samples[after]
    )

    qualities = np.nan_to_num(quals.numbers(), nan=np.inf)
    next_positions = np.append(positions[changes.rows[1:]], reference.lengths[contig])
    order, kept = np.arange(len(lines)), np.ones(len(lines), np.bool_)
    joined: list[str] = []
    for first, last in np.flatnonzero(np.diff(linked, prepend=False, append=False)).reshape(-1, 2):
        chain = slice(first, last + 1)
        allele = _spliced(changes, chain, reference, contig)
        if allele is None or _collides(allele, reached[first], next_positions[last]):
            continue
        members = np.sort(changes.rows[chain])
        kept[members[1:]] = False
        order[members[0]], positions[members[0]] = len(lines) + len(joined), allele.position
        joined.append(_rewritten(unended.string(members[qualities[members].argmin()]), allele))
    by_position = np.flatnonzero(kept)[np.argsort(positions[kept], kind="stable")]
    return positions[by_position], stack([lines, Text.of(joined)])[order[by_position]]


def _holds(column: Text, letters: bytes) -> Array:
    """Whether each row has any of these letters."""
    packed = concat(column)
    found = np.flatnonzero(np.isin(packed.data, np.frombuffer(letters, np.uint8)))
    return np.searchsorted(found, packed.ends) > np.searchsorted(found, packed.starts)


def _any_of_each(flags: Array, counts: Array) -> Array:
    return np.logical_or.reduceat(flags, np.cumsum(counts) - counts)


def _is_carried(samples: Text) -> Array:
    cells, counts = samples.split("\t")
    return _any_of_each(_holds(cells.fields(":", 2)[0], _ALT_DIGITS), counts)


def _shared_length(refs: Text, alts: Text, most: Array, *, from_end: bool) -> Array:
    """How many letters, up to `most`, each REF and ALT begin or end with alike."""
    rows = np.repeat(np.arange(len(most)), most)
    offsets = np.arange(len(rows)) - (np.cumsum(most) - most)[rows]
    ref, alt = (
        side.data[side.ends[rows] - 1 - offsets if from_end else side.starts[rows] + offsets]
        for side in (refs, alts)
    )
    shared = most.copy()
    np.minimum.at(shared, rows[ref != alt], offsets[ref != alt])
    return shared


def _changes(rows: Array, positions: Array, refs: Text, alt_lists: Text) -> _Changes:
    """A record with several ALTs covers what any of them changes."""
    alts, counts = alt_lists.split(",")
    firsts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(rows)), counts)
    refs = refs[owners]
    is_plain = ~_holds(concat(refs, alts), _NOT_BASES) & ~refs.equals(alts)
    shorter = np.minimum(refs.lengths, alts.lengths)
    # The first base is the anchor if it can be; at a contig's start, the last is.
    anchor = _shared_length(refs, alts, np.minimum(shorter, 1), from_end=False)
    suffix = _shared_length(refs, alts, shorter - anchor, from_end=True)
    prefix = _shared_length(refs, alts, shorter - suffix, from_end=False)
    start_offsets = np.minimum.reduceat(prefix, firsts)
    end_offsets = np.maximum.reduceat(refs.lengths - suffix, firsts)
    is_plain = is_plain[firsts] & (counts == 1) & (end_offsets <= MAX_SPAN)
    # A shard may not see a record that begins farther away, so none has a say beyond this.
    starts, ends = (positions + np.minimum(each, MAX_SPAN) for each in (start_offsets, end_offsets))
    replacements = Text(alts.data, alts.starts + prefix, alts.ends - suffix)[firsts]
    order = np.lexsort((ends, starts))
    return _Changes(rows[order], starts[order], ends[order], replacements[order], is_plain[order])


def _places(starts: Array, ends: Array) -> tuple[Array, Array]:
    """The first and last place changed, where base i is place 2i + 1 and the gap before it 2i."""
    replaces = ends > starts
    return 2 * starts + replaces, 2 * ends - replaces


def _are_near(changes: _Changes, may_join: Array, distance: int) -> Array:
    """For each change but the last, whether it is near enough to the next."""
    gaps = changes.starts[1:] - changes.ends[:-1]
    spans = changes.ends[1:] - changes.starts[:-1]
    return may_join[:-1] & may_join[1:] & (gaps <= distance) & (spans <= MAX_SPAN)


def _phase_sets(formats: Text, cells: Text, sample_counts: Array) -> Text:
    """Each cell's PS, or `.`. The VCF specification puts phased genotypes with none in one set."""
    keys, key_counts = formats.split(":")
    owners = np.repeat(np.arange(len(formats)), key_counts)
    found = np.flatnonzero(keys.equals("PS"))
    columns = np.full(len(formats), -1)
    columns[owners[found]] = found - (np.cumsum(key_counts) - key_counts)[owners[found]]
    columns = np.repeat(columns, sample_counts)
    values, counts = cells.split(":")
    present = (columns >= 0) & (columns < counts)
    return where(present, values[np.cumsum(counts) - counts + columns * present], ".")


def _without_phase(genotypes: Text) -> Text:
    copy = concat(genotypes)
    copy.data[copy.data == ord("|")] = ord("/")
    return copy


def _share_haplotypes(
    formats: Text, samples: Text, next_formats: Text, next_samples: Text
) -> Array:
    """Whether, in every sample, two biallelic records are known to be on the same haplotypes."""
    (cells, counts), (next_cells, _) = samples.split("\t"), next_samples.split("\t")
    genotypes, next_genotypes = cells.fields(":", 2)[0], next_cells.fields(":", 2)[0]
    is_uniform = np.sum([_holds(genotypes, allele) for allele in (b"0", b"1", b".")], axis=0) == 1
    is_phased = ~_holds(concat(genotypes, next_genotypes), b"/")
    is_phased &= _phase_sets(formats, cells, counts).equals(
        _phase_sets(next_formats, next_cells, counts)
    )
    same = _without_phase(genotypes).equals(_without_phase(next_genotypes))
    return ~_any_of_each(~(same & (is_uniform | is_phased)), counts)


def _spliced(changes: _Changes, chain: slice, reference: Reference, contig: int) -> _Allele | None:
    """One normalized allele. None if it is too long, has an N, moves too far or changes nothing."""
    starts, ends = changes.starts[chain], changes.ends[chain]
    if ends[-1] - starts[0] > MAX_SPAN:
        return None
    origin = max(int(starts[0]) - MAX_SPAN, 0)  # room to left-align
    # One more base is the anchor at a contig's start.
    ref = _LETTERS[reference.fetch(contig, origin, int(ends[-1]) + 1)].tobytes().decode()
    unchanged = map(slice, [0, *ends[:-1] - origin], starts - origin)
    pieces = zip(unchanged, changes.replacements[chain].tolist(), strict=True)
    alt = "".join(ref[stretch] + replacement for stretch, replacement in pieces) + ref[-1]
    if ref == alt:
        return None
    suffix = len(commonprefix([ref[::-1], alt[::-1]]))  # noqa: RUF071 (these are no paths)
    ref_end, alt_end = len(ref) - suffix, len(alt) - suffix
    start = len(commonprefix([ref[:ref_end], alt[:alt_end]]))  # noqa: RUF071
    if start == min(ref_end, alt_end):  # a pure insertion or deletion needs an anchor
        if start:
            start -= 1
        elif origin:
            return None
        else:
            ref_end, alt_end = ref_end + 1, alt_end + 1
    allele = _Allele(origin + start, ref[start:ref_end], alt[start:alt_end])
    return None if "N" in allele.ref + allele.alt else allele


def _collides(allele: _Allele, last_place_before: int, next_position: int) -> bool:
    """Whether the joined record and a neighbour could be read as other haplotypes than before."""
    moved_onto_earlier = 2 * allele.position + 1 <= last_place_before
    # bcftools consensus drops an indel that is anchored on a record which adds bases.
    anchors_next = next_position < allele.position + len(allele.ref)
    return moved_onto_earlier or (anchors_next and len(allele.alt) > len(allele.ref))


def _rewritten(line: str, allele: _Allele) -> str:
    name, _, identifier, _, _, quality, passed, info, keys, *cells = line.split("\t")
    info = ";".join(
        f"{key}=." if (key := entry.partition("=")[0]) in _SNP_ONLY_INFO else entry
        for entry in info.split(";")
    )
    cells = [
        ":".join(
            "." if key in _SNP_ONLY_FORMAT else value
            for key, value in zip(keys.split(":"), cell.split(":"), strict=False)
        )
        for cell in cells
    ]
    site = name, str(allele.position + 1), identifier, allele.ref, allele.alt
    return "\t".join([*site, quality, passed, info, keys, *cells]) + "\n"
