"""What trips up variant callers, tried on every tool that it can reach."""

import gzip
import json
import random
from pathlib import Path

import mutations
import pyarrow.parquet as pq
import pysam
import pytest
from gene_tables import read_table, simulate, write_table
from mutations import COMMANDS, CONTIGS, READ_TOOLS, is_refusal, run
from read_files import other_base, read_from, write_reads
from small_files import write_fasta

from bcaller.errors import InputError
from bcaller.formats.genome.annotation import read_coding
from bcaller.formats.genome.reference import Reference
from bcaller.formats.tables.frames import Table
from bcaller.tumor.maf import read_mafs

ODD = """a "b" 'c' $(d) <script>"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return mutations.build(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(autouse=True)
def _inside(built, monkeypatch):
    monkeypatch.chdir(built)


def given(tool):
    return "reads.bam" if tool in READ_TOOLS else "calls.vcf.gz"


def result(tool, *words):
    status, messages, written = run(tool, *words)
    assert status == 0, messages
    return written


def refusal(tool, *words):
    found = run(tool, *words)
    assert is_refusal(*found), found[1]
    return found[1].splitlines()[-1]


def reads_with(path, change):
    """The usual reads, with their SAM text changed."""
    path.with_suffix(".sam").write_text(change(Path("reads.sam").read_text()))
    pysam.view("-b", "--no-PG", "-o", str(path), str(path.with_suffix(".sam")), catch_stdout=False)
    pysam.index(str(path))
    return path


def amount(written):
    """How many reads or records were written."""
    if "x.reads.parquet" in written:
        return len(written["x.reads.parquet"]["name"])
    if "x.bam" in written:
        return len(written["x.bam"])
    return sum(not line.startswith(b"#") for line in written["x.vcf.gz"].splitlines())


@pytest.mark.parametrize("tool", COMMANDS)
def test_a_fasta_of_another_build(tmp_path, tool):
    longer = write_fasta(tmp_path / "a.fa", {**CONTIGS, "one": CONTIGS["one"] + "A"}).path
    assert "40000 bases, but 40001" in refusal(tool, "-f", longer, given(tool))
    foreign = write_fasta(tmp_path / "b.fa", {"other": CONTIGS["one"]}).path
    assert "(other)" in refusal(tool, "-f", foreign, given(tool))


@pytest.mark.parametrize("tool", [*READ_TOOLS, "context predict"])
def test_a_fasta_with_chr_in_lower_case_letters(tmp_path, tool):
    twin = write_fasta(tmp_path / "a.fa", {f"chr{k}": v.lower() for k, v in CONTIGS.items()}).path
    expected = amount(result(tool, "-r", "one:1-30000", given(tool)))
    assert amount(result(tool, "-f", twin, "-r", "chrone:1-30000", given(tool))) == expected > 0


@pytest.mark.parametrize("tool", [*READ_TOOLS, "context predict"])
def test_odd_names_of_contigs_samples_and_files_stay_text(tmp_path, tool):
    name, folder = "HLA-A*01:01:1-5", tmp_path / ODD
    folder.mkdir()
    fasta = write_fasta(folder / "a.fa", {name: CONTIGS["one"], "two": CONTIGS["two"]}).path

    def rename(text):
        return text.replace("one", name).replace("SM:s", f"SM:{ODD}")

    if tool in READ_TOOLS:
        path = reads_with(folder / f"{ODD}.bam", rename)
    else:
        (path := folder / f"{ODD}.vcf").write_text(rename(Path("truth.vcf").read_text()))
    expected = amount(result(tool, "-r", "one", given(tool)))
    assert amount(result(tool, "-f", fasta, "-r", name, path)) == expected > 0
    if tool in READ_TOOLS:
        assert sample_written() == ODD


def sample_written():
    if Path("out/x.bam").exists():
        with pysam.AlignmentFile("out/x.bam") as file:
            return file.header.to_dict()["RG"][-1]["SM"]
    if Path("out/x.vcf.gz").exists():
        with pysam.VariantFile("out/x.vcf.gz") as file:
            return file.header.samples[0]
    return pq.read_schema("out/x.reads.parquet").metadata[b"sample"].decode()


def test_a_contig_name_that_would_break_a_vcf_header(tmp_path):
    fasta = write_fasta(tmp_path / "a.fa", {**CONTIGS, "a,length=1>": "ACGT"}).path
    assert "cannot be named in a VCF header" in refusal("call", "-f", fasta, "reads.bam")


@pytest.mark.parametrize("tool", COMMANDS)
def test_a_file_cut_between_two_blocks(tmp_path, tool):
    path, suffix = tmp_path / given(tool), ".bai" if tool in READ_TOOLS else ".tbi"
    path.write_bytes(Path(given(tool)).read_bytes()[:-28])
    Path(f"{path}{suffix}").write_bytes(Path(given(tool) + suffix).read_bytes())
    assert "truncated" in refusal(tool, path)


@pytest.mark.parametrize("tool", READ_TOOLS)
def test_regions_of_reads_with_no_index(tmp_path, tool):
    (tmp_path / "r.bam").write_bytes(Path("reads.bam").read_bytes())
    assert "samtools index" in refusal(tool, "-r", "one", tmp_path / "r.bam")


@pytest.mark.parametrize("tool", READ_TOOLS)
def test_several_samples_need_a_choice_and_none_a_name(tmp_path, tool):
    def with_another(text):
        lines = text.replace("@PG", "@RG\tID:b\tSM:t\tLB:lib\n@PG").splitlines(keepends=True)
        copy = lambda line: f"b{line}".replace("RG:Z:a", "RG:Z:b") * (line[0] != "@")  # noqa: E731
        return "".join(line + copy(line) for line in lines)

    def with_none(text):
        return text.replace("@RG\tID:a\tSM:s\tLB:lib\n", "").replace("\tRG:Z:a", "")

    both, bare = (reads_with(tmp_path / f"{f.__name__}.bam", f) for f in (with_another, with_none))
    assert "--sample" in refusal(tool, both)
    expected = amount(result(tool, "reads.bam"))
    for path in (both, bare):
        assert amount(result(tool, "--sample", "t", path)) == expected
        assert tool == "consensus group" or sample_written() == "t"


@pytest.mark.parametrize("tool", ["call", "call low-frequency", "tumor classify"])
def test_a_sample_with_no_reads_keeps_its_name(tmp_path, tool):
    path = reads_with(tmp_path / "r.bam", lambda text: text[: text.index("LN:3000\n") + 8])
    assert amount(result(tool, path)) == 0
    assert sample_written() == "s"


def test_an_empty_part_of_a_consensus_is_a_whole_bam():
    written = result("consensus call", "--part", "near", "-r", "one:9000-9999", "reads.bam")
    assert (written["x.bam"], json.loads(written["x.json"])["sample"]) == ([], "s")


def test_a_vcf_with_no_records(tmp_path):
    text = Path("truth.vcf").read_text()
    (tmp_path / "none.vcf").write_text(text[: text.index("\none\t") + 1])
    assert amount(result("context predict", tmp_path / "none.vcf")) == 0
    result("tumor spectrum -f ref.fa -o out/x.tsv", tmp_path / "none.vcf")
    table = read_table(Path("out/x.tsv"))
    assert (list(table["sample"]), list(table["A[C>T]G"])) == (["s"], [0])


@pytest.mark.parametrize(("error_rate", "warns"), [(0.001, False), (0.04, True)])
def test_long_reads(tmp_path, error_rate, warns):
    rng, bases = random.Random(0), CONTIGS["one"]
    snp = (15_000, 1, other_base(bases[15_000]))
    reads = []
    for number in range(20):
        places = [at for at in range(0, 30_000, 3) if rng.random() < 3 * error_rate]
        slips = [
            (at, *rng.choice([(1, ""), (0, bases[at])])) for at in places if abs(at - 15_000) > 9
        ]
        edits = slips + [snp] * (number % 2)
        reads += [read_from(bases, 500 * number, 15_000 + 600, edits, flag=number // 2 % 2 * 16)]
    status, messages, written = run("call", write_reads(tmp_path / "r.bam", CONTIGS, reads))
    assert (status, "warning" in messages) == (0, warns)
    assert b"\none\t15001\t" in written["x.vcf.gz"]


def test_gene_ids_and_features_stay_text_and_totals_are_no_gene(tmp_path):
    _, response, features = simulate("gamma-poisson", 300)
    response["ensg"][0] = ODD  # both tables share this list
    features["$x^{ <script>"] = features.pop("signal")
    command = "genes -o out/x --model gamma-poisson --total_iterations 1"
    paths = [write_table(tmp_path / "y.tsv", response), write_table(tmp_path / "x.tsv", features)]
    result(command, *paths)
    assert ODD in read_table(Path("out/x.per_gene_estimates.tsv"))["ensg"]
    assert "$x^{ <script>" in read_table(Path("out/x.feature_importance.tsv"))["feature"]
    paths[0].write_text(paths[0].read_text() + "Total\t1\t1\n")
    assert "line 302: is a row of totals" in refusal(command, *paths)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(("0,5", "1200"), [0.5, 1200]), (("0.5", "1.2"), [0.5, 1.2]), (("0,5", "1.200"), None)],
)
def test_a_table_has_one_decimal_mark(tmp_path, cells, expected):
    (tmp_path / "t.csv").write_text("a;b\nx;{}\ny;{}\n".format(*cells))
    block = Table(tmp_path / "t.csv", lambda names: "a" in names, "a").read([1])
    if expected:
        assert block.numbers([1])[:, 0].tolist() == expected
    else:
        with pytest.raises(InputError, match=r"line 3: b is '1\.200'.*decimal comma"):
            block.numbers([1])


@pytest.mark.parametrize(
    ("row", "message"), [("1\t1.007\tACGT\t1", "not a position"), ("1\t7\t\t1", "context is ''")]
)
def test_a_context_table_that_would_be_misread(tmp_path, row, message):
    (tmp_path / "t.tsv").write_text(f"chrom\tpos\tcontext\twrong\n{row}\n")
    assert message in refusal("context train -o out/x.json", tmp_path / "t.tsv")


def test_spellings_of_one_class_are_one_class(tmp_path):
    base = CONTIGS["one"][99]
    header = (
        "Chromosome,Start_Position,Reference_Allele,Tumor_Seq_Allele2,Tumor_Sample_Barcode,class"
    )
    labels = ["M\u00e9lanome", "m\u00e9lanome", "Me\u0301lanome"]
    rows = [f"one,100,{base},{other_base(base)},p{at},{name}" for at, name in enumerate(labels)]
    (tmp_path / "a.maf").write_text("\n".join([header, *rows]), "utf-8")
    assert len(set(read_mafs([tmp_path / "a.maf"], Reference(Path("ref.fa"))).classes)) == 1


def test_an_annotation_with_spaces_around_its_cells(tmp_path):
    text = "one\tx\t CDS \t11\t20\t.\t+\t0\tID=a\r\n"
    (tmp_path / "a.gff.gz").write_bytes(gzip.compress(text.encode()))
    assert list(read_coding(tmp_path / "a.gff.gz", Reference(Path("ref.fa")))) == [(0, 10, 20)]
