"""Each read's indels: left-aligned, and found in soft clips too."""

import random

import pytest
from read_files import Read, aligned, read_from, write_reads
from small_files import random_bases, write_fasta

from bcaller.count.survey import stated_model
from bcaller.formats.genome.alleles import inserted_base
from bcaller.pileup.columns import scan
from bcaller.pileup.indels import find_indels


def left_aligned(sequence, position, deleted, inserted):
    """The leftmost edit of that size which gives the same sequence."""
    result = sequence[:position] + inserted + sequence[position + deleted :]
    for at in range(position + 1):
        new = result[at : at + len(inserted)]
        if sequence[:at] + new + sequence[at + deleted :] == result:
            return at, deleted, new
    raise AssertionError


def events_of(folder, sequence, reads):
    """(position, bases deleted, new bases) for each read. The reads are in order of position."""
    reference = write_fasta(folder / "ref.fa", {"chr1": sequence})
    alignments = aligned(write_reads(folder / "s.bam", {"chr1": sequence}, reads), reference)
    bases = reference.fetch(0, -500, len(sequence) + 500)
    found = [[] for _ in reads]
    for event in find_indels(alignments, scan(alignments, bases, -500, stated_model())):
        new = "".join("ACGT"[inserted_base(event, at)] for at in range(event["inserted"]))
        found[event["read"]].append((event["position"], event["deleted"], new))
    return found


@pytest.mark.parametrize("letters", ["ACGT", "AC", "AAAAAC"])
def test_indels_are_left_aligned(letters, tmp_path):
    rng, sequence, edits = random.Random(1), random_bases(600, 1, letters), []
    for at in range(60, 460):
        size = rng.choice([1, 1, 2, 3, 8, 33, 64])
        kinds = [(size, ""), (0, random_bases(size, at, letters)), (0, sequence[at : at + size])]
        edits.append((at, *rng.choice(kinds)))
    reads = [read_from(sequence, edit[0] - 10, 100, [edit]) for edit in edits]
    expected = [[left_aligned(sequence, *edit)] for edit in edits]
    assert events_of(tmp_path, sequence, reads) == expected


@pytest.mark.parametrize("overrun", [0, 4])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("kind", ["insertion", "deletion"])
def test_indels_of_up_to_50_bases_are_rescued_from_clips(kind, side, overrun, tmp_path):
    """`overrun`: the aligner went on that far past the indel before it clipped."""
    sequence, reads, expected = random_bases(4000, 2), [], []
    for size in range(1, 51):
        at = 200 + 60 * size
        deleted, new = (size, "") if kind == "deletion" else (0, random_bases(size, 100 + size))
        end, kept, clipped = at + deleted, 60 + overrun, 25 + len(new) - overrun
        if side == "right":
            bases = sequence[at - 60 : at] + new + sequence[end : end + 25]
            reads.append(Read(at - 60, f"{kept}M{clipped}S", bases))
        else:
            bases = sequence[at - 25 : at] + new + sequence[end : end + 60]
            reads.append(Read(end - overrun, f"{clipped}S{kept}M", bases))
        expected.append([left_aligned(sequence, at, deleted, new)])
    assert events_of(tmp_path, sequence, reads) == expected


def test_an_adapter_is_no_indel(tmp_path):
    sequence = random_bases(1000, 3)
    reads = [
        Read(at, "60M40S", sequence[at : at + 60] + random_bases(40, at)) for at in range(100, 600)
    ]
    assert not any(events_of(tmp_path, sequence, reads))
