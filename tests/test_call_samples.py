"""Which files are one sample, what differs between their read groups, and what the VCF records."""

import gzip
import json
import random
import shutil

import numpy as np
import pysam
import pytest
from planted import Genome, lines, plain_bases, reads_from, snp
from read_files import REVERSE, other_base, read_from, write_reads

from bcaller.cli.main import main
from bcaller.models.catalogue import MODEL_NAMES, OPTIONS

BASES = "".join(f"{plain_bases(90, seed)}C{'A' * 8}G" for seed in range(100))
SITE, RUN = 5040, 5091


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    return Genome(tmp_path_factory.mktemp("samples"), {"chr1": BASES})


def library(genome, group, count, errors=0.0, stutter=0.0, further=(), sample="s"):
    rng, reads = random.Random(group), list(further)
    for _ in range(count):
        start = rng.randrange(len(BASES) - 110)
        edits = [
            (at, 1, other_base(BASES[at]))
            for at in range(start + 1, start + 99)
            if rng.random() < errors
        ]
        edits += [
            (at, 1, "")
            for at in range(start + 15, start + 80)
            if at % 100 == 91 and rng.random() < stutter
        ]
        edits = [edit for edit in edits if not SITE - 20 < edit[0] < RUN + 20]
        reads.append(read_from(BASES, start, 100, edits, flag=REVERSE * rng.randrange(2)))
    for read in reads:
        read.group = group
    return write_reads(genome.path(".bam"), genome.contigs, reads, {group: sample} if group else ())


def showing(edit, count):
    return [
        read_from(BASES, edit[0] - 30 - 7 * each, 100, [edit], flag=REVERSE * (each % 2))
        for each in range(count)
    ]


@pytest.mark.parametrize(
    ("noise", "edit"),
    [({"errors": 0.02}, (SITE, 1, other_base(BASES[SITE]))), ({"stutter": 0.2}, (RUN, 1, ""))],
)
def test_a_noisy_library_s_reads_count_for_less_than_a_clean_one_s(genome, noise, edit):
    def cost_of_reference(in_clean, in_noisy):
        files = (
            library(genome, "clean", 1500, further=in_clean),
            library(genome, "noisy", 1500, **noise, further=in_noisy),
        )
        asked = genome.sites([snp(BASES, SITE + 1) if edit[2] else (RUN, "CA", "C")])
        (record,) = genome.call(*files, "--alleles", asked)
        return int(record.call["PL"].split(",")[0]), files

    (clean, files), (noisy, _) = (
        cost_of_reference(showing(edit, 9), []),
        cost_of_reference([], showing(edit, 9)),
    )
    assert clean > noisy + 80
    groups = json.loads(genome.run("profile", *files).read_text())["read_groups"]
    rates = [each["base_errors"][35] if edit[2] else each["indel_errors"][1][8] for each in groups]
    assert 1 / 3 < rates[1] / max(noise.values()) < 1.2  # so few reads are shrunk a good deal
    assert rates[0] < rates[1] / 20
    merged = genome.path(".bam")
    pysam.merge("--write-index", "-o", str(merged), *map(str, files))
    assert genome.call(merged) == genome.call(*files) == genome.call(genome.run("count", *files))


def test_read_groups_that_are_alike_share_their_rates(genome):
    files = [library(genome, name, 1500, 0.003, 0.02) for name in "abc"]
    assert json.loads(genome.run("profile", *files).read_text())["read_groups"] == []


def test_only_an_sm_or_the_user_makes_files_one_sample(genome, capsys, tmp_path):
    named = [
        library(genome, name, 50, sample=sample) for name, sample in zip("abc", "sts", strict=True)
    ]
    assert header_of(genome.run("call", *named))[-1].split("\t")[9:] == ["s", "t"]
    assert "is a second sample" in genome.refusal(capsys, *named, "--sample", "s")
    assert (
        main(["count", "-f", str(genome.fasta), "-o", str(tmp_path / "c"), *map(str, named)]) == 1
    )
    (link := tmp_path / "link.bam").symlink_to(named[0])
    shutil.copy(f"{named[0]}.bai", f"{link}.bai")
    assert "is given twice" in genome.refusal(capsys, named[0], link)

    bare = library(genome, None, 50)
    for suffix in ("", ".bai"):
        shutil.copy(f"{bare}{suffix}", tmp_path)
    assert "no SM says so" in genome.refusal(capsys, bare, tmp_path / bare.name)
    joined = genome.run("call", bare, tmp_path / bare.name, "--sample", "one")
    assert header_of(joined)[-1].split("\t")[9:] == ["one"]


def header_of(path):
    with gzip.open(path, "rt") as handle:
        return [line.rstrip("\n") for line in handle if line.startswith("#")]


def test_the_fields_that_people_filter_on(genome):
    edit = (SITE, 1, other_base(BASES[SITE]))
    kinds = (
        [([], 0, 60)] * 12
        + [([], REVERSE, 60)] * 8
        + [([edit], 0, 30)] * 4
        + [([edit], REVERSE, 60)] * 6
    )
    reads = [
        read_from(BASES, SITE - 30 - number, 100, edits, flag=flag, mapping_quality=quality)
        for number, (edits, flag, quality) in enumerate(kinds)
    ]
    bam = library(genome, "g", 0, further=reads)
    ratio = (13 / 9) / (5 / 7)
    for model in ("genotype", "low-frequency"):
        (record,) = genome.call(bam, "--model", model)
        assert [record.call[name] for name in ("AD", "ADF", "ADR")] == ["20,10", "12,4", "8,6"]
        assert float(record.call["AF"]) == pytest.approx(1 / 3, abs=0.005)
        assert float(record.info["MQ"]) == pytest.approx(
            np.sqrt((26 * 60**2 + 4 * 30**2) / 30), abs=0.5
        )
        odds = np.log(ratio + 1 / ratio) + np.log(9 / 13) - np.log(5 / 7)
        assert float(record.info["SOR"]) == pytest.approx(odds, abs=0.005)


def test_the_header_records_the_run_and_every_format_has_the_same_records(genome, capfd):
    bam = genome.bam(reads_from(BASES, [[snp(BASES, SITE)], []]))
    prior = genome.run("prior", genome.sites([snp(BASES, SITE)], info="AC=1;AN=10"))
    options = ["--prior", prior, "--ploidy", 4, "--sex", "female", bam]
    vcf = genome.run("call", *options)
    header = header_of(vcf)
    assert f"##reference=file://{genome.fasta}" in header
    assert "##SAMPLE=<ID=s,Sex=female,Ploidy=4>" in header
    assert (
        f"##bcaller_command=bcaller call -f {genome.fasta} -o {vcf} {' '.join(map(str, options))}"
        in header
    )
    assert any(line.startswith(f'##bcaller_prior=<File="{prior}",Identity=') for line in header)

    bcf, start = genome.path(".bcf"), ["call", "-f", str(genome.fasta), *map(str, options)]
    capfd.readouterr()
    assert main([*start, "-o", "-"]) == main([*start, "-o", str(bcf)]) == 0
    assert [line for line in capfd.readouterr().out.splitlines() if line[0] != "#"] == lines(vcf)
    assert (
        lines(genome.bcftools("view", "-r", "chr1", bcf))
        == lines(genome.bcftools("view", vcf))
        != []
    )


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_the_tool_lists_the_options_that_it_would_take(model, capsys):
    assert main(["models", "--model", model]) == 0
    listed = capsys.readouterr().out.split()
    assert [
        name for name in OPTIONS if main(["models", "--model", model, "--with", name]) == 0
    ] == listed
    assert capsys.readouterr().err.count("exclude each other; use --model") == len(OPTIONS) - len(
        listed
    )
