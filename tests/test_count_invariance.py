"""Evidence depends on the reads alone: not on shards, threads, batches or the file's format."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from read_files import as_pair, odd_reads, other_base, read_from, write_reads
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.cli.main import main
from bcaller.count.counter import Counter, CountOptions
from bcaller.count.wanted import Requests, wanted_alleles
from bcaller.evidence import schema
from bcaller.evidence.profile import read_profile
from bcaller.evidence.storage import CountsFile
from bcaller.formats.bam import reads as reads_module
from bcaller.formats.bam import record_stream
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.regions import Regions, Span
from bcaller.haplotypes.rows import REALIGNED, ROW
from bcaller.models.catalogue import MODEL_NAMES, load_model
from bcaller.pileup.blocks import GRID
from bcaller.pileup.filters import SampleReads

LENGTH = 12 * GRID + 77


def repetitive(rng):
    parts = []
    while sum(map(len, parts)) < LENGTH:
        unit = "".join(rng.choices("ACGT", k=rng.choice([1, 1, 2, 3, 5])))
        parts += [
            random_bases(rng.randint(10, 200), rng.random()),
            unit * rng.choice([2, 5, 12, 50]),
        ]
    return "".join(parts)[:LENGTH]


def dense_edits(rng, sequence):
    """Clusters over the grid's edges and the contig's ends, and one far longer than a locus."""
    edits = []
    for edge in range(0, LENGTH + 1, GRID):
        reach = 1500 if edge == 6 * GRID else rng.choice([20, 100, 300])
        at = max(edge - reach, 0)
        while at < min(edge + reach, LENGTH):
            size = rng.choice([1, 1, 2, 3, 9, 48])
            kinds = [(1, other_base(sequence[at])), (size, ""), (0, random_bases(size, at))]
            edits.append((at, *rng.choices(kinds, [5, 1, 1])[0]))
            at += edits[-1][1] + rng.choice([1, 2, 3, 4, 8, 14])
    return edits


def spliced(read, sequence, rng):
    """The read, going on in another exon."""
    start = read.start + 60
    far = min(start + rng.randint(100, 5000), LENGTH - 60)
    if far > start:
        read = read_from(sequence, read.start, 60)
        read.cigar += f"{far - start}N60M"
        read.bases += sequence[far : far + 60]
    return read


@pytest.fixture(scope="module", params=[1, 2, 3])
def sample(request, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("sample"), random.Random(request.param)
    sequence = repetitive(rng)
    haplotypes = [dense_edits(rng, sequence) for _ in range(2)]
    reads = odd_reads(sequence, request.param, 300)
    for number in range(1000):
        start, edits = rng.randrange(LENGTH - 200), rng.choice(haplotypes)
        near = [edit for edit in edits if start <= edit[0] < start + 4000]
        one, other = (
            read_from(sequence, start + gap, 150, near) for gap in (0, rng.randrange(150))
        )
        if number % 50 == 0:
            reads.append(read_from(sequence, start, 4000, near))
        elif number % 10 == 0:
            reads.append(spliced(one, sequence, rng))
        else:
            reads += as_pair(one, other, f"dense{number}")
    contigs = {"chr1": sequence}
    reference = write_fasta(folder / "ref.fa", contigs)
    bam = write_reads(folder / "s.bam", contigs, reads)
    cram = write_reads(
        folder / "s.cram", contigs, reads, (), reference.path, [b"seqs_per_slice=300"]
    )
    asked = [
        ("chr1", at + 1, ".", sequence[at : at + size], other_base(sequence[at]), ".", ".", ".")
        for at, size in sorted(
            (rng.randrange(LENGTH - 3), rng.choice([1, 1, 3])) for _ in range(500)
        )
    ]
    alleles = write_vcf(folder / "asked", vcf_text({"chr1": LENGTH}, asked))
    profile = folder / "profile.json"
    given = ["--model", "low-frequency", "-f", reference.path, "-o", profile, bam]
    assert main(["profile", *map(str, given)]) == 0
    return SimpleNamespace(
        reference=reference, bam=bam, cram=cram, profile=profile, alleles=alleles
    )


def comparable(evidence):
    """Each row with its locus's classes, wherever they are kept, then the blocks and tallies."""
    rows, tallies = evidence.rows, evidence.tallies
    columns = [
        rows[name].tolist() for name in ROW.names if not name.startswith(("first_", "votes"))
    ]
    classes = [
        evidence.classes[row["first_class"] :][: row["classes"]].tobytes()
        + evidence.costs[row["first_cost"] :][: row["classes"] * int(row["haplotypes"])].tobytes()
        for row in rows
    ]
    indels = [(row["key"], row["counts"].tolist()) for row in tallies.indels]
    packed = [each.tolist() for each in tallies[:-1]]
    return [*zip(*columns, classes, strict=True), *evidence.blocks.tolist(), indels, packed]


def region(start=0, end=LENGTH):
    return Regions(np.array([[0, start, min(end, LENGTH)]]))


def counted(sample, path, model, cell=1 << 20, asked=False, **options):
    model, profile = load_model(model, 2), read_profile(sample.profile)
    reads = SampleReads([ReadsFile(path, sample.reference)], profile.sample, profile.filters)
    options = CountOptions(
        all_columns=True, screen=model.screen(sample.reference, profile), **options
    )
    counter = Counter(reads, profile, model.needs, options)
    requests, parts = Requests(sample.alleles, sample.reference, None), []
    for start in range(0, LENGTH, cell):
        part = region(start, start + cell)
        requested = requests.alleles_for(part.span) if asked else None
        parts.append(
            counter.count(part, part, wanted_alleles(part.span, counter.search, None, requested))
        )
    evidence = schema.merge([part.evidence for part in parts])
    return evidence, sum(part.outcomes for part in parts).tolist()


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("model", MODEL_NAMES)
def test_windows_batches_and_format_change_nothing(sample, asked, model, monkeypatch):
    whole, outcomes = counted(sample, sample.bam, model, asked=asked)
    assert (whole.rows["flags"] & REALIGNED != 0).sum() > 500
    for module in (reads_module, record_stream):
        monkeypatch.setattr(module, "STEP_BYTES", 500)
    for path, changes in (
        (sample.bam, {"cell": GRID}),
        (sample.bam, {"batch_bytes": 1}),
        (sample.cram, {"cell": 3 * GRID}),
        (sample.cram, {"batch_bytes": 1}),
    ):
        other, other_outcomes = counted(sample, path, model, asked=asked, **changes)
        assert comparable(other) == comparable(whole)
        assert other_outcomes == outcomes


@pytest.mark.parametrize("asked", [False, True])
def test_each_locus_has_one_name_and_its_own_classes(sample, asked):
    rows = counted(sample, sample.bam, "beta", asked=asked)[0].rows
    loci = set(zip(rows["locus"].tolist(), rows["first_class"].tolist(), strict=True))
    assert len(loci) == len(np.unique(rows["locus"])) == (rows["key"] == rows["locus"]).sum()
    assert len(np.unique(rows["key"])) == len(rows)


def stored(sample, output, *arguments):
    given = ["-f", sample.reference.path, "--profile", sample.profile, "--alleles", sample.alleles]
    assert main(["count", *map(str, [*given, "-o", output, *arguments])]) == 0
    return CountsFile(output, sample.reference)


@pytest.mark.parametrize("model", ["beta", "low-frequency"])
def test_parquet_holds_the_evidence_whatever_the_shards_and_threads(
    sample, model, tmp_path, monkeypatch
):
    whole, outcomes = counted(sample, sample.bam, model, asked=True)
    monkeypatch.setattr("bcaller.count.parts._SMALLEST", 2 * GRID)
    monkeypatch.setattr("bcaller.evidence.storage._MIN_GROUP_ROWS", 1500)
    threaded = stored(
        sample, tmp_path / "all.parquet", "--model", model, "--threads", 2, sample.cram
    )
    assert comparable(threaded.evidence(region())) == comparable(whole)
    assert list(threaded.outcomes.values()) == outcomes
    assert len(threaded.requests(Span(0, 0, LENGTH)).positions) == 500

    totals = 0
    for start, end in ((0, 1000), (1000, 6151), (6151, LENGTH)):
        shard = stored(
            sample,
            tmp_path / f"{start}.parquet",
            "--model",
            model,
            f"-rchr1:{start + 1}-{end}",
            sample.bam,
        )
        part = region(start, end)
        assert comparable(shard.evidence(part)) == comparable(whole.within(part))
        totals += np.array(list(shard.outcomes.values()))
    assert totals.tolist() == outcomes


def test_profile_is_the_same_for_cram_and_threads(sample, tmp_path, monkeypatch):
    monkeypatch.setattr("bcaller.count.places.BUDGET", 200_000)  # less than the file holds
    texts = set()
    for path, threads in ((sample.bam, 1), (sample.bam, 3), (sample.cram, 1), (sample.cram, 2)):
        given = ["-f", sample.reference.path, "-o", tmp_path / "p.json", "--threads", threads, path]
        assert main(["profile", "--model", "low-frequency", *map(str, given)]) == 0
        texts.add((tmp_path / "p.json").read_text())
    assert len(texts) == 1
    assert (
        0 < read_profile(tmp_path / "p.json").reads_seen < read_profile(sample.profile).reads_seen
    )
