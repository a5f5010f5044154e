"""`bcaller evaluate` on the files that callers write."""

import csv
import gzip
import json
import random
import subprocess
import sys
from pathlib import Path

import pysam
import pysam.bcftools
import pytest

from bcaller.cli.main import main
from bcaller.evaluate import annotate
from bcaller.formats.vcf import reader as vcf_input

#        1        10        20        30        40
START = "GATCGTACGCAAAAAAGTCTGCACACACATGGCTAGCTTG"
BASES = START + "".join(random.Random(1).choices("ACGT", k=2960))
DEFINITIONS = [
    '##FILTER=<ID=low,Description="Low">',
    '##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">',
    '##INFO=<ID=END,Number=1,Type=Integer,Description="End">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
    '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">',
]


def line(record):
    """A whole line with spaces for tabs, or `[CHROM] POS REF ALT GT [QUAL [FILTER]]`."""
    cells = record.split()
    if len(cells) < 9:
        contig = "chr1" if cells[0].isdigit() and not cells[1].isdigit() else cells.pop(0)
        position, ref, alt, genotype, qual, status = cells + ["50", "PASS"][len(cells) - 4 :]
        cells = [contig, position, ".", ref, alt, qual, status, ".", "GT", *genotype.split(";")]
    return "\t".join(cells)


class Case:
    def __init__(self, folder):
        self.folder, self.output = folder, folder / "out"
        self.fasta = folder / "ref.fa"
        self.fasta.write_text(f">chr1\n{BASES}\n>chr2\n{BASES.lower()}\n")

    def vcf(self, name, records, samples=("S",), header=()):
        if isinstance(records, Path):
            return records
        columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
        columns += ["FORMAT", *samples] if samples else []
        lines = ["##fileformat=VCFv4.2", *DEFINITIONS, *header, "\t".join(columns)]
        return self.file(name, "\n".join([*lines, *map(line, records)]) + "\n")

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def status(self, truth, calls, *options):
        files = ["--truth", self.vcf("truth.vcf", truth), self.vcf("calls.vcf", calls)]
        return main(
            [*map(str, ["evaluate", "-f", self.fasta, "-o", self.output, *options, *files])]
        )

    def summary(self, *arguments):
        assert self.status(*arguments) == 0
        return json.loads((self.output / "summary.json").read_text())

    def counts(self, *arguments):
        scores = self.summary(*arguments)["all"]
        return scores["tp"], scores["tp_query"], scores["fp"], scores["fn"]

    def lines(self):
        text = gzip.decompress((self.output / "annotated.vcf.gz").read_bytes()).decode()
        return [" ".join(each.split("\t")) for each in text.splitlines() if each[0] != "#"]


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path)


def snp(position, rest="0/1"):
    ref = BASES[position - 1]
    return f"{position} {ref} {'C' if ref == 'A' else 'A'} {rest}"


LONG = BASES[99:1100]
SAME = {
    "phased": (["2 A G 1|0", "4 C T 0|1"], ["2 A G 0/1", "4 C T |0|1"]),
    "shifted": (["10 CA C 0/1"], ["15 AA A 0/1"]),
    "padded": (["21 G GCA 1/1"], ["21 GCACACACAT GCACACACACAT 1/1"]),
    "mnp": (["2 A G 0/1", "3 T C 0/1"], ["2 AT GC 0/1"]),
    "complex": (["2 A G 1/1", "4 CGT C 1/1"], ["2 ATCGT GTC 1/1"]),
    "split": (["10 CAA CA,C 1/2"], ["10 CA C 0/1", "10 CAA C 1/0"]),
    "unused alt": (["2 A G 0/1"], ["2 A C,G 0/2"]),
    "two halves": (["2 A G 1/1"], ["2 A G 0/1", "2 A G 1/0"]),
    "star": (["3 TCG T,TAG 1/2"], ["3 TCG T 0/1", "4 C A,* 1/2"]),
    "snp at the anchor": (["10 CA T 1/1"], ["10 CAA CA 1/1", "10 C T 1/1"]),
    "insertion before a snp": (["2 AT AGGC 1/1"], ["3 T C 1/1", "2 A AGG 1/1"]),
    "haploid": (["2 A G 1/1"], ["2 A G 1"]),
    "half missing": (["2 A G 0/1"], ["2 A G ./1"]),
    "lower case": (["2 A G 0/1"], ["2 a g 0/1"]),
    "first base": (["1 GA A 1/1"], ["1 GAT AT 1/1"]),
    "last base": ([snp(3000)], [snp(3000)]),
    "long deletion": (
        [f"100 {LONG} {LONG[0]} 0/1"],
        [f"99 {BASES[98:1101]} {BASES[98:100]}{BASES[1100]} 0/1"],
    ),
    "long insertion": ([f"2 A A{LONG} 1/1"], [f"1 GAT GA{LONG}T 1/1"]),
    "same contradiction": (["3 TCG T 1/1", "4 C A 1/1"], ["3 TCG T 1/1", "4 C A 1/1"]),
}


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_match(case, name):
    one, other = SAME[name]
    assert case.counts(one, other) == (len(one), len(other), 0, 0)
    assert case.counts(other, one) == (len(other), len(one), 0, 0)


@pytest.mark.parametrize(
    ("truth", "calls", "counts", "mismatches"),
    [
        (["2 A G 0/1"], ["2 A G 1/1"], (0, 0, 1, 1), 1),
        (["2 A G 0/1"], ["2 A G 1"], (0, 0, 1, 1), 1),
        (["2 A G,C 1/2"], ["2 A G 0/1"], (0, 0, 1, 1), 1),
        (["10 CA C 1/1"], ["15 AA A 0/1"], (0, 0, 1, 1), 1),
        (["2 A G 0/1"], ["2 A C 0/1"], (0, 0, 1, 1), 0),
        (["2 AT GC 0/1"], ["2 AT GT,AC 1/2"], (0, 0, 1, 1), 0),
        (["2 A G 1/1"], ["2 A G 1/1", "2 A G 1/1"], (1, 1, 1, 0), 0),
        (["3 TCG T 1/1"], ["3 TCG T 1/1", "4 C A 0/1"], (1, 1, 1, 0), 0),
        ([], ["10 CA C 0/1", "15 A AA 0/1"], (0, 0, 2, 0), 0),
        (["2 A G 0/1 50 low"], ["2 A G 0/1"], (0, 0, 1, 0), 0),
    ],
)
def test_other_haplotypes_do_not(case, truth, calls, counts, mismatches):
    assert case.counts(truth, calls) == counts
    assert case.summary(truth, calls)["all"]["genotype_mismatches"] == mismatches


def test_records_that_call_nothing_are_ignored(case):
    calls = [
        "chr1 1 . G <NON_REF> . . END=1 GT 0/0",
        "2 A G,<NON_REF> 0/1",
        "3 T <*> 0/1",
        "4 C . 0/0",
        "5 G A ./.",
        "6 T * 0/1",
        "7 A a 1/1",
        "8 C <DEL> 0/1",
        "9 G G]chr2:5] 0/1",
        "chr1 10 . C <DUP> . . . AD 1,2",
    ]
    summary = case.summary(["2 A G 0/1"], calls)
    assert (summary["all"]["f1"], summary["skipped"]["query"]["symbolic"]) == (1, 2)
    assert {each.split()[1] for each in case.lines()} == {"2"}


def test_annotated_vcf_keeps_the_calls_as_written(case):
    truth = ["2 A G 1|1", "10 CA C 0|1", "32 G T 0|1", "38 T C 0|1"]
    calls = [
        "chr1 2 rs1 A G 30.5 PASS DP=9 GT:AD 1/1:0,9",
        "15 AA A 0/1 12",
        "32 G T 1/1",
        "38 T C 0/1 3 low",
    ]
    summary = case.summary(truth, calls)
    keys, absent = "GT:BD:BK:BI:BVT:BLT:QQ", "./.:.:.:.:NOCALL:nocall:."
    assert case.lines() == [
        f"chr1 2 rs1 A G 30.5 PASS DP=9 {keys}:AD"
        " 1|1:TP:gm:ti:SNP:homalt:30.5 1/1:TP:gm:ti:SNP:homalt:30.5:0,9",
        f"chr1 10 . CA C . . . {keys} 0|1:TP:gm:d1_5:INDEL:het:12 {absent}",
        f"chr1 15 . AA A 12 PASS . {keys} {absent} 0/1:TP:gm:d1_5:INDEL:het:12",
        f"chr1 32 . G T 50 PASS . {keys} 0|1:FN:am:tv:SNP:het:. 1/1:FP:am:tv:SNP:homalt:50",
        f"chr1 38 . T C 3 low . {keys} 0|1:FN:lm:ti:SNP:het:. 0/1:N:am:ti:SNP:het:3",
    ]
    assert [summary["snp"][key] for key in ("precision", "recall", "f1")] == [0.5, 0.333333, 0.4]
    assert (summary["snp"]["filtered"], summary["indel"]["f1"]) == (1, 1)
    with pysam.VariantFile(case.output / "annotated.vcf.gz") as vcf:
        assert next(vcf.fetch("chr1", 1, 2)).samples["QUERY"]["AD"] == (0, 9)
    assert case.counts(truth, calls, "--count-filtered") == (3, 3, 1, 1)


def test_an_annotated_vcf_can_be_scored_again(case):
    case.summary(["2 A G 1/1"], ["chr1 2 . A G 9 . . GT:AD 1/1:0,9", "4 C T 0/1"])
    before = case.lines()
    again = (case.output / "annotated.vcf.gz").rename(case.folder / "again.vcf.gz")
    case.summary(again, again, "--sample", "QUERY", "--truth-sample", "TRUTH")
    assert case.lines() == before


def test_curve_finds_a_truth_record_only_with_all_its_calls(case):
    truth = ["2 AT GC 0/1", snp(100), snp(200)]
    calls = ["2 A G 0/1 90", "3 T C 0/1 20.07", snp(100, "0/1 90"), snp(300, "0/1 .")]
    summary = case.summary(truth, calls)
    with (case.output / "curve.tsv").open() as table:
        rows = [row[1:6] for row in csv.reader(table, delimiter="\t") if row[0] == "snp"]
    assert [" ".join(row) for row in rows] == ["90 1 2 0 2", "20.07 2 3 0 1", "0 2 3 1 1"]
    assert (summary["snp"]["best_f1"], summary["snp"]["best_qual"]) == (0.8, 20.07)


@pytest.mark.parametrize(
    ("bed", "counts"),
    [
        ("chr1\t9\t11\n", (1, 1, 0, 0)),
        ("1\t10\t11\n1\t5\t10\n1\t6\t8\n", (1, 1, 0, 0)),
        ("chr1\t9\t10\n", (0, 0, 0, 0)),
        ("chr1\t10\t30\n", (0, 0, 0, 0)),
    ],
)
def test_an_indel_is_confident_if_its_leftmost_spelling_is(case, bed, counts):
    confident = case.file("confident.bed", bed)
    calls = ["15 AA A 0/1", snp(100)]
    assert case.counts(["10 CA C 0/1"], calls, "--confident", confident) == counts
    assert ":UNK:" in case.lines()[-1]


def test_regions_share_out_the_records_and_keep_the_context(case):
    truth, calls = ["2 AT GC 0/1", snp(100)], ["2 A G 0/1", "3 T C 0/1", f"chr2 {snp(9)}"]
    assert case.counts(truth, calls, "-r", "chr1:1-2") == (1, 1, 0, 0)
    assert case.counts(truth, calls, "-R", case.file("r.bed", "chr1\t2\t3000\n")) == (0, 1, 0, 1)
    assert len(case.lines()) == 2


def test_a_tangle_past_the_bound_falls_back_on_equal_alleles(case):
    case.fasta.write_text(">chr1\nG" + "A" * 300 + "T\n")
    records = [f"{2 + 3 * step} A A{'A' * (step % 23 + 1)} 0/1" for step in range(60)]
    summary = case.summary(records, records)
    assert summary["bounded_clusters"] == 1
    assert summary["all"]["tp"] + summary["all"]["fn"] == 60
    assert summary["all"]["f1"] == 1


@pytest.mark.parametrize("form", ["gzip", "bcf", "crlf", "renamed", "shuffled", "pieces"])
def test_every_form_of_a_file_gives_the_same_output(case, form, monkeypatch):
    places = [(contig, position) for contig in ("chr1", "chr2") for position in range(50, 2900, 2)]
    truth = [f"{contig} {snp(position)}" for contig, position in places if position % 7]
    calls = [f"{contig} {snp(position)}" for contig, position in places if position % 5]
    expected = case.summary(truth, calls), case.lines()
    plain, other, options = case.folder / "calls.vcf", case.folder / "other", ()
    if form == "gzip":
        other.write_bytes(gzip.compress(plain.read_bytes()))
    elif form == "bcf":
        case.vcf(plain.name, calls, header=["##contig=<ID=chr2>", "##contig=<ID=chr1>"])
        pysam.bcftools.view("-Ob", "-o", str(other), str(plain), catch_stdout=False)
    elif form == "crlf":
        other.write_bytes(b"\xef\xbb\xbf" + plain.read_bytes().replace(b"\n", b"\r\n"))
    elif form == "renamed":
        other.write_text(plain.read_text().replace("chr", ""))
    elif form == "shuffled":
        other = random.Random(1).sample(calls, 50)
        other += [call for call in reversed(calls) if call not in other]
    else:
        monkeypatch.setattr(vcf_input, "PIECE_BYTES", 1000)
        monkeypatch.setattr(annotate, "LINES_AT_ONCE", 97)
        other, options = plain, ("--threads", 2)
    assert (case.summary(truth, other, *options), case.lines()) == expected


def test_empty_files(case):
    nothing, missed, wrong = (
        case.summary(*files)["snp"] for files in (([], []), ([snp(9)], []), ([], [snp(9)]))
    )
    assert (nothing["f1"], nothing["precision"], nothing["recall"]) == (None, None, None)
    assert (missed["f1"], missed["precision"], missed["recall"]) == (0, None, 0)
    assert (wrong["f1"], wrong["precision"], wrong["recall"]) == (0, 0, None)


def test_samples(case):
    pair = case.vcf("pair.vcf", ["2 A G 0/0;0/1", "4 C T 1/1;0/1"], samples=("S", "child"))
    truth = ["2 A G 0/1", "4 C T 0/1"]
    assert case.counts(truth, pair, "--sample", "child") == (2, 2, 0, 0)
    assert case.counts(truth, truth, "--sample", "anyone") == (2, 2, 0, 0)
    assert case.counts(pair, truth, "--truth-sample", "child") == (2, 2, 0, 0)
    assert case.counts(pair, truth) == (0, 0, 2, 1)


def test_contigs_that_the_reference_lacks_are_counted(case):
    summary = case.summary([snp(9), "chr9 5 A C 0/1"], [snp(9)])
    assert (summary["all"]["f1"], summary["skipped"]["truth"]["unknown_contig"]) == (1, 1)


@pytest.mark.parametrize(
    ("records", "layout", "options", "message"),
    [
        (["2 C G 0/1"], {}, (), "REF at chr1:2 differs"),
        (["3001 C G 0/1"], {}, (), "off the contig"),
        (["chr9 2 A G 0/1"], {}, (), "contigs (chr9)"),
        ([], {"header": ["##contig=<ID=1,length=5>"]}, (), "has 5 bases"),
        (["2 A G 0/2"], {}, (), "genotype 0/2 at chr1:2 names no allele"),
        (["2 A . 0/1"], {}, (), "names no allele"),
        (["2 A G x/1"], {}, (), "names no allele"),
        (["2 A G 0/1/1"], {}, (), "over two alleles"),
        (["2 A G 0/1"], {"samples": ()}, (), "has no genotypes"),
        ([], {"samples": "ab"}, (), "one of a, b with --sample"),
        ([], {"samples": "ab"}, ("--sample", "c"), "has no sample c"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(case, capsys, records, layout, options, message):
    assert case.status([snp(9)], case.vcf("bad.vcf", records, **layout), *options) == 1
    (error,) = (each for each in capsys.readouterr().err.splitlines() if "compiling" not in each)
    assert "bad.vcf" in error
    assert message in error
    assert not list(case.output.glob("*"))


def test_an_input_is_never_overwritten(case):
    case.summary([snp(9)], [snp(9)])
    annotated = case.output / "annotated.vcf.gz"
    before = annotated.read_bytes()
    assert case.status([], annotated, "--sample", "QUERY") == 1
    assert annotated.read_bytes() == before


def test_launcher_runs_this_tool():
    launcher = Path(__file__).parents[1] / "bin" / "bcaller-evaluate"
    path = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    assert "--truth" in subprocess.check_output([launcher, "--help"], env=path, text=True)


def test_labels_of_real_indels_agree_with_happy(shared, tmp_path):
    theirs = shared / "data" / "context" / "gatk38.indel.happy.vcf.gz"
    fasta = shared / "data" / "chr20" / "chr20.b37.fa.gz"
    samples = ["--truth-sample", "TRUTH", "--sample", "QUERY"]
    arguments = ["evaluate", "-f", fasta, "-o", tmp_path, *samples, "--truth", theirs, theirs]
    assert main([*map(str, arguments)]) == 0

    def labels(path):
        with pysam.VariantFile(path) as vcf:
            found = ((each.pos, each.alleles, each.samples["QUERY"]["BD"]) for each in vcf)
            return {label for label in found if label[2] in ("TP", "FP")}

    expected = labels(theirs)
    assert len(expected & labels(tmp_path / "annotated.vcf.gz")) >= 0.99 * len(expected) > 9000


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        (["chr1 2 . A G . PASS . AD 1,2"], "has no GT at chr1:2"),
        (["2 A G 0/1", "chr1 10 . C T . . . AD 1,2"], "has no GT at chr1:10"),
        (["2 A G ./.", "10 C T ."], "has only missing genotypes"),
    ],
)
def test_calls_without_genotypes_are_refused(case, capsys, calls, message):
    assert case.status(["2 A G 0/1"], calls) == 1
    assert message in capsys.readouterr().err
    assert not case.output.exists()
