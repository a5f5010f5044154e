import json
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bcaller.cli.main import main
from bcaller.errors import InputError
from bcaller.formats.genome.regions import Regions
from bcaller.pileup.blocks import GRID
from bcaller.pipeline.shards import context, plan_shards

HUMAN_MEGABASES = [248, 242, 198, 190, 182, 171, 159, 145, 138, 134, 135, 133]
HUMAN_MEGABASES += [114, 107, 102, 90, 83, 80, 59, 64, 47, 51, 156, 57]


def joined(shards):
    """The union of shards, which must follow one another without overlap."""
    spans = [span for shard in shards for span in shard]
    assert all((a.contig, a.end) <= (b.contig, b.start) for a, b in pairwise(spans))
    return list(Regions(spans))


@st.composite
def jobs(draw):
    lengths = draw(
        st.lists(st.integers(1, 300) | st.integers(1, 40 * GRID), min_size=1, max_size=9)
    )
    spans = []
    for contig in draw(st.lists(st.integers(0, len(lengths) - 1), max_size=8)):
        start = draw(st.integers(0, lengths[contig] - 1))
        spans.append((contig, start, draw(st.integers(start + 1, lengths[contig]))))
    size = draw(st.none() | st.integers(1, 20 * GRID))
    return SimpleNamespace(lengths=lengths), Regions(spans) if spans else None, size


@given(jobs())
def test_each_base_has_one_owner_which_gets_exactly_its_evidence(job):
    reference, wanted, _ = job
    plan = plan_shards(*job)
    genome = Regions.whole(reference)
    assert joined(shard.regions for shard in plan.call) == list(wanted or genome)
    assert joined(plan.count) == list(context(wanted or genome, reference))
    assert [span for shard in plan.prior for span in shard] == list(genome)
    assert joined(plan.consensus) == list(genome)
    for widened, counted in zip(plan.consensus, plan.count, strict=True):
        assert list(widened & counted) == list(counted)
    for shard in plan.call:
        reach = context(shard.regions, reference)
        assert shard.needs == [n for n, counted in enumerate(plan.count) if counted & reach]
    for before, after in pairwise(plan.count):
        last, first = list(before)[-1], next(iter(after))
        assert last.contig != first.contig or (last.end - 1) // GRID < first.start // GRID


def test_chromosomes_stand_alone_and_scaffolds_share_a_shard():
    lengths = [size * 10**6 for size in HUMAN_MEGABASES] + [16569] + [30_000] * 3000
    plan = plan_shards(SimpleNamespace(lengths=lengths), None)
    assert [len(shard) for shard in plan.count] == [1] * 24 + [3001]


def test_thousands_of_scaffolds_make_tens_of_even_shards():
    plan = plan_shards(SimpleNamespace(lengths=[1000 + n for n in range(5000)]), None)
    sizes = [shard.bases for shard in plan.count]
    assert len(sizes) == 21
    assert max(sizes) < 1.01 * min(sizes[:-1])


def test_too_many_shards_are_refused():
    with pytest.raises(InputError, match="more than 10000 shards"):
        plan_shards(SimpleNamespace(lengths=[10**9]), None, 50)


@pytest.fixture
def shards(tmp_path):
    (tmp_path / "ref.fa").write_text(f">HLA*01:01\n{'A' * 10000}\n>b\n{'C' * 500}\n")
    command = ["shards", "-f", str(tmp_path / "ref.fa"), "-o", str(tmp_path / "out")]
    return lambda *options: main([*command, *options])


@pytest.mark.parametrize("size", ["8000", "8,000", "8k", "8 Kb", "0.008Mbp", "8e3"])
def test_the_plan_names_its_files(tmp_path, shards, size):
    assert shards("--shard-size", size, "-r", "HLA*01:01:7001-7100") == 0
    plan = json.loads((tmp_path / "out" / "plan.json").read_text())
    assert plan["call"] == {"call-0000.bed": ["count-0000.bed", "count-0001.bed"]}
    assert (tmp_path / "out" / "call-0000.bed").read_text() == "HLA*01:01\t7000\t7100\n"
    assert (tmp_path / "out" / "count-0001.bed").read_text().startswith("HLA*01:01\t8192\t")


def test_bad_requests_write_nothing(tmp_path, shards, capsys):
    (tmp_path / "b.bed").write_text("b\t0\t10\n")
    assert shards("--shard-size", "0") == 2
    assert shards("-r", "b:11-20", "-R", str(tmp_path / "b.bed")) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "is not a length" in first
    assert "select no bases" in second
    assert not (tmp_path / "out").exists()
