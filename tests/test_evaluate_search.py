"""The haplotype search against exhaustive enumeration."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bcaller.evaluate.callset import RECORD, Calls
from bcaller.evaluate.edits import to_edits
from bcaller.evaluate.search import best_matching, search_order
from bcaller.formats.genome.reference import encode

LETTERS = "AAC"  # few, so that repeats and other spellings abound


def as_calls(records):
    """From (position, REF, first ALT, second ALT); an empty ALT is the reference."""
    table, text = np.zeros(len(records), RECORD), ""
    for row, (position, *alleles) in zip(table, records, strict=True):
        row["position"] = position
        for field, allele in zip(("ref", "first", "second"), alleles, strict=True):
            row[field] = len(text), len(text) + len(allele)
            text += allele
    return Calls(table, np.frombuffer(bytearray(text.encode() + b"\n"), np.uint8))


def search(reference, truth, query, **limits):
    """The ordered edits, their bases, and the matching."""
    bases = encode(reference)
    edits, inserted = to_edits(as_calls(truth), as_calls(query), bases, 0)
    edits = edits[edits["tags"] != 0]
    edits = edits[search_order(edits)]
    return edits, inserted, best_matching(edits, inserted, bases, **limits)


def spell(reference, edits, inserted, alleles):
    """One haplotype, or None if two of its edits overlap."""
    spelled, cursor = "", 0
    for edit, allele in zip(edits, alleles, strict=True):
        if edit["key"][allele]:
            if edit["start"] < cursor:
                return None
            new = inserted[edit["offset"][allele] :][: edit["length"][allele]]
            spelled += reference[cursor : edit["start"]] + "".join("ACGTN"[base] for base in new)
            cursor = edit["end"][allele]
    return spelled + reference[cursor:]


def phasings(reference, edits, inserted):
    """Every pair of haplotypes that all these edits can spell."""
    pairs = (
        (
            spell(reference, edits, inserted, choice),
            spell(reference, edits, inserted, [1 - allele for allele in choice]),
        )
        for choice in itertools.product((0, 1), repeat=len(edits))
    )
    return {pair for pair in pairs if None not in pair}


def most_included(reference, edits, inserted):
    sizes = []
    for side in (edits[edits["is_query"]], edits[~edits["is_query"]]):
        subsets = sorted(itertools.product((False, True), repeat=len(side)), key=sum)
        sizes.append(
            {
                pair: sum(subset)
                for subset in subsets
                for pair in phasings(reference, side[np.array(subset, bool)], inserted)
            }
        )
    return max(size + sizes[1][pair] for pair, size in sizes[0].items() if pair in sizes[1])


def agree(reference, edits, inserted):
    sides = (edits[edits["is_query"]], edits[~edits["is_query"]])
    return set.intersection(*(phasings(reference, side, inserted) for side in sides))


@st.composite
def record_on(draw, reference):
    position = draw(st.integers(0, len(reference) - 1))
    ref = reference[position : position + draw(st.integers(1, 3))]
    first, other = (draw(st.text(LETTERS, min_size=1, max_size=4)) for _ in range(2))
    return position, ref, first, draw(st.sampled_from(["", "", first, other]))


@st.composite
def problems(draw, most=4):
    reference = draw(st.text(LETTERS, min_size=1, max_size=14))
    records = st.lists(record_on(reference), max_size=most)
    return reference, draw(records), draw(records)


@settings(max_examples=500)
@given(problems())
def test_search_includes_as_many_records_as_enumeration(problem):
    edits, inserted, matching = search(*problem)
    assert not matching.bounded
    assert (matching.groups >= 0).sum() == most_included(problem[0], edits, inserted)


@settings(max_examples=300)
@given(problems(most=6), st.sampled_from([1, 2, 5, 2048]))
def test_every_group_matches_alone_and_together_whatever_the_bound(problem, max_paths):
    edits, inserted, matching = search(*problem, max_paths=max_paths)
    assert agree(problem[0], edits[matching.groups >= 0], inserted)
    for group in set(matching.groups) - {-1}:
        assert agree(problem[0], edits[matching.groups == group], inserted)
    if not matching.bounded:
        assert (matching.groups >= 0).sum() == (search(*problem)[2].groups >= 0).sum()


@settings(max_examples=300)
@given(st.data())
def test_edits_spell_their_records_and_keys_name_the_result(data):
    reference = data.draw(st.text(LETTERS, min_size=1, max_size=10))
    records = data.draw(st.lists(record_on(reference), max_size=8))
    edits, inserted = to_edits(as_calls(records), as_calls([]), encode(reference), 0)
    named, pure_indels = {}, {}
    for (position, ref, *alts), edit in zip(records, edits, strict=True):
        for allele, alt in enumerate(alts):
            expected = reference[:position] + (alt or ref) + reference[position + len(ref) :]
            assert spell(reference, [edit], inserted, [allele]) == expected
            key = edit["key"][allele]
            assert named.setdefault(key, expected) == expected
            if alt and (ref.startswith(alt) or alt.startswith(ref)):
                assert pure_indels.setdefault(expected, key) == key


def test_a_repeat_of_any_length_ties_its_ends_together():
    reference = "G" + "AC" * 5000 + "T"
    _, _, matching = search(reference, [(0, "GAC", "G", "")], [(9998, "CAC", "C", "")])
    assert matching.groups.tolist() == [0, 0]
