"""Chromosomes under their other names, and the ploidy that goes with them."""

import pytest
from planted import Genome, plain_bases, reads_from, snp
from small_files import write_fasta

from bcaller.models.ploidy import sample_ploidies

BASES = plain_bases(1000)
NAMINGS = [
    ("NC_000001.11", "NC_000023.11", "NC_000024.10", "NC_012920.1"),
    ("CM000663.1", "CM000685.1", "CM000686.1", "J01415.2"),
    ("NC_060925.1", "NC_060947.1", "NC_060948.1", "chrMT"),
    ("CP068277.2", "CP068255.2", "CP086569.2", "CP068254.1"),
    ("ENA|CM000663|CM000663.2", "gi|568815575|ref|NC_000023.11|", "ChrY", "NC_001807.4"),
    ("CHM13#0#chr1", "CHM13#0#chrX", "CHM13#0#chrY", "M"),
]


@pytest.mark.parametrize("names", NAMINGS)
def test_ploidy_under_any_name(tmp_path, names):
    genome = Genome(tmp_path, dict.fromkeys(names, BASES))
    variants = [[snp(BASES, 500)]]
    bam = genome.bam([read for name in names for read in reads_from(BASES, variants, contig=name)])
    assert [each.gt for each in genome.call(bam, "--sex", "male")] == ["1/1", "1", "1", "1"]
    assert [each.gt for each in genome.call(bam, "--sex", "female")] == ["1/1", "1/1", "1"]


def test_a_sex_that_finds_no_x_or_y(tmp_path, capsys, caplog):
    mouse = Genome(tmp_path, {"NC_000086.8": BASES})
    assert "finds no X or Y" in mouse.refusal(capsys, mouse.bam([]), "--sex", "male")
    autosome = write_fasta(tmp_path / "20.fa", {"NC_000020.11": BASES, "GL000220.1": BASES})
    caplog.clear()
    sample_ploidies(autosome, ["s"], 2, ["male"], None, None)
    assert "--sex finds no X or Y" in caplog.text


def test_an_accession_is_no_twin_of_another_sequence(tmp_path):
    contigs = {"NC_000023.11": "A", "chr2": "A", "chrM": "A" * 16571}
    reference = write_fasta(tmp_path / "ref.fa", contigs)
    names = ("X", "CM000664.2", "NC_001807.4", "NC_000023.10", "NC_012920.1")
    assert [reference.find(name) for name in names] == [0, 1, 2, None, None]
