"""Learned rates: features against a slow version, and planted effects."""

import random
import subprocess
import sys
from itertools import pairwise

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prior_files import Workbench, assert_same_file, row
from small_files import random_bases

from bcaller.cli.main import LEARN_LIBRARIES
from bcaller.formats.genome.reference import encode
from bcaller.formats.genome.regions import Regions, Span
from bcaller.prior import features, learned, survey

WINDOW = 200
# Every seventh window is hot for a reason that only a track gives, and every fifth for its repeats.
WINDOWS = range(1500)
HOT, REPEATS = WINDOWS[::7], WINDOWS[::5]
PLANTED = np.where(np.isin(WINDOWS, HOT), 4, 1) * np.where(np.isin(WINDOWS, REPEATS), 3, 1)
BASES = "".join(
    random_bases(140, number) + ("CA" * 30 if number in REPEATS else random_bases(60, -number))
    for number in WINDOWS
)


@given(
    st.lists(st.sampled_from(["A", "C", "G", "T", "N", "AAAAA", "CACACA", "CGG" * 3]), min_size=9),
    st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9)), max_size=5),
    st.lists(st.integers(0, 60), min_size=1, max_size=9),
)
def test_features_agree_with_a_slow_version(words, intervals, cuts):
    padded = "".join(words)
    text, origin, size = padded[1:-1], 100, 7
    edges = sorted({min(cut, len(text)) for cut in cuts} | {*range(0, len(text), size), len(text)})
    pieces = [piece for number, piece in enumerate(pairwise(edges)) if number % 3 != 1]
    starts, ends = np.array(pieces).T
    firsts, owners = np.unique(starts // size * size, return_inverse=True)
    windows = np.zeros(len(firsts), survey.WINDOW)
    windows["start"], windows["end"] = origin + firsts, origin + firsts + size
    block = survey.Block(Span(1, origin, origin + len(text)), starts, ends, owners, windows)
    track = Regions((1, origin + start, origin + start + length) for start, length in intervals)
    marked = {at for start, length in intervals for at in range(start, start + length)}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(features, "FLANK", 4)
        table = features.describe(block, encode(padded), [track])
    for first, values in zip(firsts, table, strict=True):
        own = [at for start, end in pieces for at in range(start, end) if 0 <= at - first < size]
        near = range(max(first - 4, 0), min(first + size + 4, len(text)))
        triplets = [padded[at : at + 3] for at in own if "N" not in padded[at : at + 3]]
        both = triplets + [each[::-1].translate(str.maketrans("ACGT", "TGCA")) for each in triplets]
        counts = {name: both.count(name) for name in features.TRIPLETS}
        counts["GC"] = sum(each[1] in "CG" for each in triplets)
        counts["CpG"] = sum("CG" in each for each in triplets)
        for unit, length in features.REPEAT_LENGTHS.items():
            counts[f"repeats of {unit}"] = sum(
                text[at : at + length] == (text[at : at + unit] * length)[:length]
                and len(text) - at >= length
                and "N" not in text[at : at + unit]
                for at in own
            )
        counts["track"] = len(marked.intersection(own))
        expected = {name: count / len(own) for name, count in counts.items()}
        known = [text[at] for at in near if text[at] != "N"]
        expected["GC nearby"] = sum(base in "CG" for base in known) / max(len(known), 1)
        expected["track nearby"] = len(marked.intersection(near)) / len(near)
        named = dict(zip(features.feature_names(["track"]), values, strict=True))
        assert named == pytest.approx(expected, abs=1e-6)


@pytest.fixture
def bench(tmp_path, capsys):
    return Workbench(tmp_path, capsys, {"chr1": BASES})


@pytest.fixture
def planted(bench):
    """The arguments that build a prior from about one SNP a window."""
    chance, rows = random.Random(0), []
    for at, base in enumerate(BASES):
        info = f"AC={chance.choice([1, 9, 9])};AN=40"
        if chance.random() < 0.004 * PLANTED[at // WINDOW]:
            rows.append(row(at + 1, base, "CGTA"["ACGT".index(base)], info))
    return "--window", WINDOW, bench.vcf(rows, lengths={})


@pytest.fixture
def track(tmp_path):
    path = tmp_path / "hot.bed"
    path.write_text("".join(f"chr1\t{each * WINDOW}\t{(each + 1) * WINDOW}\n" for each in HOT))
    return path


def test_planted_effects_come_back_even_for_windows_with_no_site(bench, planted, track):
    priors = bench.prior(*planted), bench.prior("--learn", "--track", track, *planted)
    assert priors[0].identity != priors[1].identity
    positions = np.array(WINDOWS) * WINDOW
    plain, taught = (prior.local(0, positions) for prior in priors)
    empty = priors[0].mutation_rates(0, positions) < 1e-7
    truth = PLANTED / PLANTED.mean()
    before, after = (np.abs(np.log(each.snp_factor / truth)) for each in (plain, taught))
    assert after.mean() < 0.25 < before.mean()
    for raised in (HOT, REPEATS):
        chosen = empty & np.isin(WINDOWS, raised)
        assert after[chosen].mean() < 0.5 * before[chosen].mean()


def test_parts_threads_and_batches_change_nothing(bench, planted, track, monkeypatch):
    monkeypatch.setattr(learned, "MOST_TRAINED", 900)
    monkeypatch.setattr(survey, "CELL", 40_000)
    options = "--learn", "--track", track
    whole = bench.prior(*options, *planted)
    assert np.ptp(whole.local(0, np.array(WINDOWS) * WINDOW).snp_factor) > 1
    parts = [bench.build("-r", region, *planted) for region in ("chr1:70001-", "chr1:1-70000")]
    monkeypatch.setattr(learned, "BATCH", 300)
    assert_same_file(whole, bench.prior(*options, "--threads", 2, *parts))


def test_with_little_data_the_rates_are_the_usual_ones(bench):
    vcf = bench.vcf(
        [row(at, BASES[at - 1], "CGTA"["ACGT".index(BASES[at - 1])]) for at in (5, 900)], lengths={}
    )
    plain, taught = bench.prior(vcf), bench.prior("--learn", vcf)
    assert "needs 100 SNPs and 50 windows, not 2 and 1" in bench.messages
    np.testing.assert_array_equal(*(each.local(0, np.arange(999)) for each in (plain, taught)))
    with h5py.File(taught.path, locking=False) as file:
        assert not file["rates"].attrs["learned"]


def test_a_track_needs_learn_and_is_never_replaced(bench, planted, track):
    assert "give --learn too" in bench.refusal("--track", track, *planted)
    text = track.read_text()
    assert track.name in bench.refusal("--learn", "--track", track, "-o", track, *planted)
    assert track.read_text() == text


def test_without_the_extra_one_line_says_how_to_get_it(bench, planted):
    script = f"import sys; sys.modules |= {dict.fromkeys(LEARN_LIBRARIES)}; import bcaller.__main__"
    output = bench.folder / "prior.h5"
    words = ["prior", "-f", bench.reference.path, "-o", output, "--learn", *planted]
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, words)], capture_output=True, text=True
    )
    assert (done.returncode, output.exists()) == (1, False)
    (line,) = done.stderr.splitlines()
    assert "pip install '.[learn]'" in line
