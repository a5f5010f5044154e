"""Known error rates are recovered from reads."""

import random

import numpy as np
import pytest
from read_files import REVERSE, other_base, read_from, write_reads
from small_files import random_bases, write_fasta

from bcaller.count.run import Job, profile_reads

ERRORS = {20: 0.02, 30: 0.0005}  # by stated quality, which is wrong in both directions
SLIPS = {length: 0.04 / 2 ** (12 - length) for length in range(5, 13)}  # in a run of one base
DAMAGE = 0.01


def profile_of(folder, damage=0.0):
    """A diploid sample at 40x, whose own SNPs and indels must not be taken for errors."""
    rng = random.Random(1)
    runs = {50 * n + 1: 5 + n % 8 for n in range(600)}
    sequence = "".join(f"C{'A' * run}G{random_bases(48 - run, at)}" for at, run in runs.items())
    own = [(at, 1, other_base(sequence[at])) for at in range(30, len(sequence), 400)]
    own += [(at, 1, "") for at in list(runs)[::15]]
    reads = []
    for _ in range(12_000):
        start, quality = rng.randrange(len(sequence) - 100), rng.choice([20, 30])
        crossed = [at for at in range(start + 8, start + 92) if at + runs.get(at, 99) <= start + 92]
        edits = [(at, 0, "A") for at in crossed if rng.random() < SLIPS[runs[at]]]
        edits += [edit for edit in own if start <= edit[0] < start + 100] * rng.randrange(2)
        flag = rng.choice([0, REVERSE])
        read = read_from(sequence, start, 100, edits, qualities=quality, flag=flag)
        bases = list(read.bases)
        for at, base in enumerate(bases):
            if rng.random() < ERRORS[quality]:
                bases[at] = other_base(base, rng.randint(1, 3))
            elif base == "G" and not flag and rng.random() < damage:
                bases[at] = "T"
        read.bases = "".join(bases)
        reads.append(read)
    reference = write_fasta(folder / "ref.fa", {"chr1": sequence})
    bam = write_reads(folder / "s.bam", {"chr1": sequence}, reads)
    return profile_reads(bam, Job(reference.path, folder / "profile.json"))


def test_base_errors_slips_and_depth(tmp_path):
    profile = profile_of(tmp_path)
    for quality, rate in ERRORS.items():
        assert profile.base_errors[quality] == pytest.approx(rate, rel=0.2)
    for length in (10, 11, 12):
        assert profile.indel_errors[1][length] == pytest.approx(SLIPS[length], rel=0.3)
    assert profile.indel_errors[1][1] < 1e-4
    assert np.max(profile.damage) < DAMAGE / 20
    assert profile.mean_depth == pytest.approx(40, rel=0.02)


def test_damage_is_charged_to_one_strand_and_base(tmp_path):
    damage = np.array(profile_of(tmp_path, DAMAGE).damage)
    assert damage[0, 3] == pytest.approx(DAMAGE, rel=0.3)
    assert damage.sum() - damage[0, 3] < DAMAGE / 10
