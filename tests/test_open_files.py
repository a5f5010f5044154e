"""Any number of samples fits under the limit on open files, and a real lack is named."""

import gc
import os
import resource
from contextlib import contextmanager
from pathlib import Path

import pysam
import pytest
from read_files import other_base, tiled_reads, write_reads
from small_files import random_bases, write_fasta

from bcaller.cli.main import main
from bcaller.native import htslib

CONTIGS = {f"chr{number}": random_bases(400, number) for number in (1, 2, 3)}


@contextmanager
def spare_handles(count):
    gc.collect()
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    probes = [os.open(os.devnull, os.O_RDONLY) for _ in range(count + 1)]
    for probe in probes:
        os.close(probe)
    resource.setrlimit(resource.RLIMIT_NOFILE, (probes[-1], before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """The words that call so many samples. The FASTA's other names make a CRAM need most."""
    monkeypatch.chdir(tmp_path)
    fasta = write_fasta(Path("own.fa"), CONTIGS).path
    write_fasta(Path("ref.fa"), {name[3:]: bases for name, bases in CONTIGS.items()})
    reads = [
        read
        for contig, bases in enumerate(CONTIGS.values())
        for read in tiled_reads(bases, [(200, 1, other_base(bases[200]))], contig=contig)
    ]

    def words(kind, samples):
        write_reads(Path(f"r.{kind}"), CONTIGS, reads, fasta=fasta if kind == "cram" else None)
        names = [f"s{number}.{kind}" for number in range(samples)]
        for name in names:
            for suffix in ("", ".crai" if kind == "cram" else ".bai"):
                Path(f"{name}{suffix}").symlink_to(f"r.{kind}{suffix}")
        return ["call", "-f", "ref.fa", "-o", "out/calls.vcf.gz", "--threads", "3", *names]

    return words


@pytest.mark.parametrize("kind", ["bam", "cram"])
def test_more_samples_than_handles(cohort, kind):
    words = cohort(kind, 70)
    with spare_handles(60):
        assert main(words) == 0
    with pysam.VariantFile("out/calls.vcf.gz") as vcf:
        assert [(record.pos, record.info["AC"]) for record in vcf] == [(201, (70,))] * 3


@pytest.mark.parametrize("kind", ["bam", "cram"])
def test_an_index_is_loaded_once_where_the_limit_allows(cohort, kind, monkeypatch):
    loads, load = [], htslib._load_index
    monkeypatch.setattr(htslib, "_load_index", lambda *given: loads.append(given) or load(*given))
    assert main([*cohort(kind, 5), "--threads", "1"]) == 0
    assert len(loads) == 5


@pytest.mark.parametrize("kind", ["bam", "cram"])
def test_a_real_lack_of_handles_is_named(cohort, kind, capsys):
    words, statuses = cohort(kind, 2), []
    assert main(words) == 0
    for spare in range(12):
        capsys.readouterr()
        with spare_handles(spare):
            statuses.append(main(words))
        assert not statuses[-1] or "open files: is too low" in capsys.readouterr().err
        assert not list(Path("out").glob(".*"))
    assert statuses[0] == 1
