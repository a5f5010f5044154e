import pysam
import pytest

from bcaller.cli.main import main


def vcf(path, contigs, indexed):
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    path.write_text(header + "".join(f"{name}\t1\t.\tA\tC\t.\t.\t.\n" for name in contigs))
    return pysam.tabix_index(str(path), preset="vcf") if indexed else str(path)


def plan(folder, *words):
    (folder / "ref.fa").write_text(">chr1\nACGT\n")
    return main(["shards", "-f", str(folder / "ref.fa"), "-o", str(folder / "plan"), *words])


def test_one_population_file_on_the_reference_is_enough(tmp_path, capsys):
    foreign = vcf(tmp_path / "foreign.vcf", ["other"], indexed=True)
    assert plan(tmp_path, foreign) == 1
    assert "foreign.vcf.gz: has contigs (other)" in capsys.readouterr().err
    assert plan(tmp_path, foreign, vcf(tmp_path / "ours.vcf", ["1"], indexed=True)) == 0


@pytest.mark.parametrize("indexed", [True, False])
def test_given_alleles_are_left_out_only_by_regions(tmp_path, capsys, indexed):
    listed = vcf(tmp_path / "listed.vcf", ["chr1", "other"], indexed)
    assert plan(tmp_path, "--alleles", listed) == 1
    assert "has contigs (other)" in capsys.readouterr().err
    assert plan(tmp_path, "--alleles", listed, "-r", "chr1") == 0
