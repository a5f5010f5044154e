"""`bcaller explain` gives the call's own record, or the reason that there is none."""

import pytest
from planted import deletion, lines, other_base, plain_bases, reads_from, snp, write_bam
from small_files import write_fasta

from bcaller.cli.main import main

BASES = plain_bases(5000) + "N" * 50 + plain_bases(950, 1)
CALLED, DELETED = snp(BASES, 1000), deletion(BASES, 1500, 3)
ONE_STRAND, ONE_READ, DUPLICATES, UNCOVERED, GAP = 2000, 2500, 3200, 4500, 5010


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    write_fasta(folder / "ref.fa", {"chr1": BASES})
    reads = reads_from(BASES[:4000], [[CALLED, DELETED], []], depth=60)

    def over(pos):
        return [read for read in reads if read.offset(pos) is not None]

    for read in [read for read in over(ONE_STRAND) if read.flag & 16][::2]:
        read.show(ONE_STRAND, other_base(BASES[ONE_STRAND - 1]))
    over(ONE_READ)[0].show(ONE_READ, other_base(BASES[ONE_READ - 1]))
    for read in over(DUPLICATES):
        read.flag |= 1024
    write_bam(folder / "reads.bam", {"chr1": len(BASES)}, reads)
    for tool, name in (("call", "calls.vcf.gz"), ("count", "counts.parquet")):
        assert (
            main([tool, "-f", f"{folder}/ref.fa", "-o", f"{folder}/{name}", f"{folder}/reads.bam"])
            == 0
        )
    return folder


@pytest.fixture
def explain(folder, capsys):
    def run(pos, source="reads.bam", status=0):
        assert (
            main(["explain", "-f", f"{folder}/ref.fa", f"chr1:{pos}", f"{folder}/{source}"])
            == status
        )
        return "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("source", ["reads.bam", "counts.parquet"])
@pytest.mark.parametrize(
    ("pos", "verdict"),
    [(CALLED[0], "Called."), (DELETED[0], "Called."), (ONE_STRAND, "Filtered as StrandBias.")],
)
def test_it_shows_the_record_that_call_writes(folder, explain, source, pos, verdict):
    (record,) = [line for line in lines(folder / "calls.vcf.gz") if line.split("\t")[1] == str(pos)]
    account = explain(pos, source)
    assert f"  {record}\n  {verdict}" in account
    assert "ref / a1" in account


@pytest.mark.parametrize(
    ("pos", "phrases"),
    [
        (ONE_READ, [f"{other_base(BASES[ONE_READ - 1])} (1)", "enough good reads"]),
        (DUPLICATES, ["Reads: duplicate (", "no usable read"]),
        (UNCOVERED, ["Reads: none", "no usable read"]),
        (GAP, ["not A, C, G or T"]),
        (DELETED[0] + 2, ["{} {}>{} (".format(*DELETED), "Called."]),
    ],
)
def test_it_says_why(explain, pos, phrases):
    account = explain(pos)
    assert [phrase for phrase in phrases if phrase not in account] == []


def test_a_range_is_refused(explain):
    assert "is not one position" in explain("10-20", status=1)
