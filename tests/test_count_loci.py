"""The candidate and class kernels against slow, obvious versions."""

import random
from collections import Counter

import numpy as np
import pytest
from read_files import REVERSE, odd_reads, other_base, read_from, write_reads
from small_files import random_bases, write_fasta

from bcaller.count.survey import stated_model
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.alleles import repeat_end, snp_key
from bcaller.formats.genome.regions import Regions
from bcaller.haplotypes.candidates import NOTHING_WANTED, Search, list_candidates
from bcaller.haplotypes.loci import find_loci, pileup_layout
from bcaller.haplotypes.rows import CANDIDATE, KIND_BITS, REALIGNED
from bcaller.pileup.filters import ReadFilters, SampleReads
from bcaller.pileup.repeats import allele_extent
from bcaller.pileup.windows import windows

LENGTH = 3000
SEARCHES = [Search(), Search(share=1 / 12), Search(plain_indel_share=0.01, snp_gap=20)]


def pileup_of(folder, sequence, reads):
    reference = write_fasta(folder / "ref.fa", {"chr1": sequence})
    file = ReadsFile(write_reads(folder / "s.bam", {"chr1": sequence}, reads), reference)
    sample = SampleReads([file], "", ReadFilters())
    (window,) = windows(sample, Regions([(0, 0, LENGTH)]), stated_model(), pileup_layout(Search()))
    return window.pileup


def mixed_sample(folder, seed, depth):
    """Alleles at many shares, some of them near each other, among odd reads."""
    rng, sequence = random.Random(seed), random_bases(LENGTH, seed)
    edits = []
    for centre in range(200, LENGTH - 200, 200):
        for at in (centre, centre + rng.choice([3, 9, 14, 25, 40])):
            edit = rng.choice([(1, other_base(sequence[at]))] * 2 + [(2, ""), (0, "GATTACAGA")])
            edits.append(((at, *edit), rng.choice([0.02, 0.05, 0.1, 0.5])))
    reads = odd_reads(sequence, seed, depth)
    for _ in range(depth * LENGTH // 100):
        own = [edit for edit, share in edits if rng.random() < share]
        reads.append(read_from(sequence, rng.randrange(LENGTH - 120), 100, own))
    return pileup_of(folder, sequence, reads)


def as_numbers(record):
    """For helpers that run uncompiled here, where narrow integers would overflow."""
    return {name: record[name].tolist() for name in record.dtype.names}


def slow_candidates(pileup, search):
    columns, keys = pileup.columns, set()
    depths = dict(enumerate(columns.depths.sum(axis=1).tolist(), columns.origin))
    for at, base in np.argwhere(columns.mismatches).tolist():
        evidence, against = columns.mismatches[at, base], columns.confidence[at] // 16
        depth = depths[at + columns.origin]
        is_rare_copy = search.share < 0.5 and evidence - 1.5 * search.share * against >= 10
        is_strong = evidence >= 4 * depth or evidence >= max(depth, 150)
        if evidence - against >= 10 or (evidence >= 60 and (is_strong or is_rare_copy)):
            keys.add(snp_key(at + columns.origin, base))
    events = {int(event["key"]): event for event in pileup.events}
    for key, reads in Counter(pileup.events["key"].tolist()).items():
        event = as_numbers(events[key])
        depth = max(depths[event["position"] - 1], depths[event["position"]])
        shares = [0.16 * search.share, *[0.03] * (event["deleted"] + event["inserted"] >= 8)]
        slides = (
            repeat_end(event, columns.bases, columns.origin) - event["position"] - event["deleted"]
        )
        shares += [search.plain_indel_share] * (slides < 4)
        if reads >= min(shares) * depth and (reads >= 2 or depth <= 12):
            keys.add(key)
    return sorted(keys)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("depth", [4, 40, 300])
def test_candidates_and_their_loci(tmp_path, depth, search):
    pileup = mixed_sample(tmp_path, depth, depth)
    columns, events = pileup.columns, np.sort(pileup.events, order="key")
    rows = list_candidates(columns, events, NOTHING_WANTED, (0, LENGTH), search)
    assert rows["key"].tolist() == slow_candidates(pileup, search)
    assert (rows["flags"] & CANDIDATE).all()
    assert len(rows) > 5

    is_snp = (rows["deleted"] == 1) & (rows["inserted"] == 1)
    extents = [allele_extent(as_numbers(row), columns.bases, columns.origin) for row in rows]

    def are_near(first, second):
        gap = max(search.snp_gap * is_snp[second], 15 * (not (is_snp[first] and is_snp[second])))
        return extents[second][0] - extents[first][1] <= gap

    for index in range(1, len(rows)):
        is_linked = any(are_near(earlier, index) for earlier in range(index))
        assert (rows["locus"][index] == rows["locus"][index - 1]) == is_linked
    for locus in np.unique(rows["locus"]):
        own = rows["locus"] == locus
        is_one_column = is_snp[own].all() and len(set(rows["position"][own])) == 1
        assert set(rows["flags"][own] & REALIGNED) == {0 if is_one_column else REALIGNED}


@pytest.mark.parametrize("count", [10, 3000])
def test_classes_hold_each_fragment_once_with_its_costs(tmp_path, count):
    rng, sequence, at = random.Random(count), random_bases(LENGTH, 1), 1500
    reads, expected, costs = [], Counter(), stated_model().base_costs[0, 0, 0]
    for _ in range(count):
        has_it, quality, mapping = rng.random() < 0.4, rng.choice([12, 25, 37]), rng.choice([9, 60])
        edits, strand = [(at, 1, other_base(sequence[at]))] * has_it, rng.randrange(2)
        given = {"qualities": quality, "mapping_quality": mapping, "flag": REVERSE * strand}
        reads.append(read_from(sequence, at - rng.randrange(100), 100, edits, **given))
        cost = min(costs[quality], mapping + 2)
        expected[strand, cost * has_it, cost * (not has_it)] += 1
    (rows, classes, costs), _ = find_loci(
        pileup_of(tmp_path, sequence, reads), 0, LENGTH, NOTHING_WANTED, Search()
    )
    listed = [
        (int(traits), *own)
        for traits, own in zip(classes["traits"], costs.reshape(-1, 2).tolist(), strict=True)
    ]
    found = Counter()
    for (traits, *own), size in zip(listed, classes["count"], strict=True):
        found[traits & KIND_BITS, *own] += size
    assert (rows["position"].tolist(), found) == ([at], expected)
    assert len(set(listed)) == len(listed) <= 96  # by strand, allele, cost, quality, end and tip
