"""The rows of every_tool.py. Each takes a scale, 1 or 10, and writes in the working folder."""

import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import consensus
import every_tool_inputs as inputs
import low_frequency
import prior_speed
import pysam
from every_tool_inputs import once
from harness import ROOT, bcftools_command, scratch, shared
from samples import chr20, tiled

sys.path.append(str(ROOT / "tests"))
import gene_tables

Words = Sequence[object]
Peer = tuple[str, object, Words]  # its name, the program that it needs, and its command
BCFTOOLS = shared() / "bench" / "bcftools-latest"
INDELS = shared() / "data" / "context" / "gatk38.indel.vcf.gz"
LABELLED_INDELS = INDELS.with_name("gatk38.indel.happy.vcf.gz")
VCF = Path("out.vcf.gz")


class Case(NamedTuple):
    job: str
    amount: float
    unit: str
    words: Words
    peer: Peer | None = None
    program: object = None  # if it is not bcaller


CASES: dict[str, Callable[[int], Case]] = {}


def case(function: Callable[[int], Case]) -> Callable[[int], Case]:
    CASES[function.__name__] = function
    return function


def bcftools(fasta: Path, *reads_and_options: object) -> Peer:
    return "bcftools", BCFTOOLS, bcftools_command(fasta, Path("peer.vcf.gz"), *reads_and_options)


def shell(name: str, needs: object, script: str, *words: object) -> Peer:
    return name, needs, ["bash", "-o", "pipefail", "-c", script, needs, *words]


class Genome:
    """Real reads at 32x, tiled."""

    def __init__(self, scale: int) -> None:
        self.scale, self.folder = scale, tiled(1, 2 * scale)
        self.fasta, self.reads = self.folder / "ref.fa", self.folder / "reads.bam"
        self.given = ("-f", self.fasta, "--prior", self.folder / "prior.h5")

    def case(self, job: str, words: Words, peer: Peer | None = None) -> Case:
        return Case(job, 400 * self.scale, "kb at 32x", words, peer)

    def made_by(self, tool: str, name: str) -> Path:
        return once(f"{self.scale}.{name}", tool, *self.given, self.reads)


def simulated(name: str, *options: object) -> Path:
    return once(name, "simulate", "--seed", 5, *options)


@case
def prior(scale: int) -> Case:
    fasta, panel = prior_speed.simulated(scratch("prior_speed"), 20 * scale)
    query = [BCFTOOLS, "query", "-f", prior_speed.SITES, "-o", "/dev/null", panel]
    words = ["prior", "-f", fasta, "-o", "prior.h5", panel]
    return Case("`prior`", scale, "million sites", words, ("bcftools query", BCFTOOLS, query))


@case
def prior_learn(scale: int) -> Case:
    fasta, panel = prior_speed.simulated(scratch("prior_speed"), 2 * scale)
    words = ["prior", "--learn", "-f", fasta, "-o", "prior.h5", panel]
    return Case("`prior --learn`", 2 * scale, "Mb", words)


@case
def profile(scale: int) -> Case:
    genome = Genome(scale)
    return genome.case("`profile`", ["profile", "-f", genome.fasta, "-o", "p.json", genome.reads])


@case
def count(scale: int) -> Case:
    genome = Genome(scale)
    return genome.case("`count`", ["count", *genome.given, "-o", "out.parquet", genome.reads])


@case
def alleles(scale: int) -> Case:
    genome = Genome(scale)
    counts = genome.made_by("count", "counts.parquet")
    return genome.case("`alleles`", ["alleles", *genome.given, "-o", VCF, counts])


@case
def call_counts(scale: int) -> Case:
    genome = Genome(scale)
    counts = genome.made_by("count", "counts.parquet")
    return genome.case("`call`, from counts", ["call", *genome.given, "-o", VCF, counts])


@case
def call_bam(scale: int) -> Case:
    genome = Genome(scale)
    words = ["call", *genome.given, "-o", VCF, genome.reads]
    return genome.case("`call`, from BAM", words, bcftools(genome.fasta, genome.reads))


@case
def call_cram(scale: int) -> Case:
    genome = Genome(scale)
    reads = inputs.cram(genome.folder)
    words = ["call", *genome.given, "-o", VCF, reads]
    return genome.case("`call`, from CRAM", words, bcftools(genome.fasta, reads))


@case
def call_gvcf(scale: int) -> Case:
    genome = Genome(scale)
    script = '"$0" mpileup -Ou -a DP -f "$1" "$2" | "$0" call -m -g 1,5,10,20 -Oz -o peer.vcf.gz'
    words = ["call", *genome.given, "-o", VCF, "--gvcf", "out.g.vcf.gz", genome.reads]
    peer = shell("bcftools", BCFTOOLS, script, genome.fasta, genome.reads)
    return genome.case("`call --gvcf`", words, peer)


@case
def call_exome(scale: int) -> Case:
    folder = inputs.exome(20_000 * scale)
    fasta, bed, reads = (folder / name for name in ("ref.fa", "targets.bed", "reads.bam"))
    words = ["call", "-f", fasta, "-R", bed, "-o", VCF, reads]
    peer = bcftools(fasta, "-T", bed, reads)
    return Case("`call`, an exome", 20_000 * scale, "targets at 4x", words, peer)


@case
def call_contigs(scale: int) -> Case:
    shape = ("--contigs", 500 * scale, "--length", 1000, "--panel-size", 20, "--depth", 15)
    folder = simulated(f"contigs-{scale}", *shape)
    fasta, reads = folder / "reference.fa", folder / "sample1.bam"
    words = ["call", "-f", fasta, "-o", VCF, reads]
    unit = "contigs of 1 kb at 15x"
    return Case("`call`, a draft assembly", 500 * scale, unit, words, bcftools(fasta, reads))


@case
def call_cohort(scale: int) -> Case:
    shape = ("--contigs", 1, "--length", 100_000, "--samples", 100, "--depth", 8)
    folder = simulated("cohort", *shape)
    fasta = folder / "reference.fa"
    reads = [folder / f"sample{number + 1}.bam" for number in range(10 * scale)]
    words, unit = ["call", "-f", fasta, "-o", VCF, *reads], "samples of 100 kb at 8x"
    return Case("`call`, a cohort", len(reads), unit, words, bcftools(fasta, *reads))


@case
def call_beta(scale: int) -> Case:
    genome = Genome(scale)
    words = ["call", "--model", "beta", *genome.given, "-o", VCF, genome.reads]
    return genome.case("`call --model beta`", words)


def amplicons(count: int) -> tuple[Path, Path]:
    folder = scratch(f"low-frequency/amplicons-{count}")
    if not (folder / "reads.bam.bai").exists():
        low_frequency.amplicon_reads(folder, count)
    return folder / "reference.fa", folder / "reads.bam"


@case
def call_amplicons(scale: int) -> Case:
    fasta, reads = amplicons(scale)
    return Case("`call`, amplicons", scale, "at 100,000x", ["call", "-f", fasta, "-o", VCF, reads])


@case
def call_low_frequency(scale: int) -> Case:
    fasta, reads = amplicons(scale)
    words = ["call", "--model", "low-frequency", "-f", fasta, "-o", VCF, reads]
    peer = "iVar", "ivar", low_frequency.ivar_command(fasta, reads, Path("ivar"))
    return Case("`call --model low-frequency`", scale, "amplicons at 100,000x", words, peer)


@case
def explain(scale: int) -> Case:
    genome = Genome(scale)
    return genome.case("`explain`", ["explain", *genome.given, "chr1:100000", genome.reads])


@case
def evaluate(scale: int) -> Case:
    folder = inputs.scored_calls(5 * scale)
    names = ("calls.vcf.gz", "truth.vcf.gz", "all.bed", "ref.fa")
    calls, truth, bed, fasta = (folder / name for name in names)
    words = ["evaluate", "-f", fasta, "-o", "scores", "--confident", bed, "--truth", truth, calls]
    scorer = [shared() / "bench" / "score", calls, truth, bed, fasta]
    # The peer holds every record in memory, so it gets the small input only.
    peer = ("bcftools norm and a script", "bcftools", scorer) if scale == 1 else None
    return Case("`evaluate`", scale / 2, "million calls", words, peer)


@case
def simulate(scale: int) -> Case:
    length = 200_000 * scale
    fasta = simulated(f"bare-{scale}", "--contigs", 1, "--length", length, "--depth", 1)
    # With indel errors (-k), ART writes CIGARs that samtools refuses.
    script = (
        '"$0" -ss HS25 -i "$1" -o art -p -l 150 -f 30 -m 400 -s 100 -rs 7 -na -k 0 -sam && '
        "samtools sort -l 1 -o art.bam art.sam && samtools index art.bam"
    )
    peer = shell("ART and samtools", "art_illumina", script, fasta / "reference.fa")
    words = ["simulate", "-o", "simulated", "--contigs", 1, "--length", length, "--depth", 30]
    return Case("`simulate`", 200 * scale, "kb at 30x", words, peer)


def umi_case(length: int, tool: str, kind: str) -> Case:
    reads = consensus.simulated(str(length), length, "--depth", 2000)
    with pysam.AlignmentFile(str(reads)) as file:
        thousands = round(file.mapped / 1000)
    words = ["consensus", tool, "--strategy", consensus.STRATEGIES[kind], "-o", "out.bam", reads]
    peer = consensus.fgumi(reads, Path("peer.bam"), kind, "consensus" if tool == "call" else tool)
    job = f"`consensus {tool}`, {kind}"
    return Case(job, thousands, "thousand reads", words, ("fgumi", "fgumi", peer))


@case
def consensus_group(scale: int) -> Case:
    return umi_case(1600 * scale, "group", "duplex")


@case
def consensus_simplex(scale: int) -> Case:
    return umi_case(1600 * scale, "call", "simplex")


@case
def consensus_duplex(scale: int) -> Case:
    return umi_case(6400 * scale, "call", "duplex")


@case
def genes(scale: int) -> Case:
    _, *tables = gene_tables.simulate("gamma-poisson", 2000 * scale, seed=21)
    paths = [
        gene_tables.write_table(scratch("every_tool") / f"{name}-{scale}.tsv", table)
        for name, table in zip(("response", "features"), tables, strict=True)
    ]
    words = ["genes", "-o", "genes", "--model", "gamma-poisson", *paths]
    return Case("`genes`", 2000 * scale, "genes", words)


@case
def context_train(scale: int) -> Case:
    part = ("-r", f"20:1-{6_300_000 * scale}", "--block", 100_000)
    words = ["context", "train", "-f", chr20(), *part, "-o", "model.json", LABELLED_INDELS]
    return Case("`context train`", 63 * scale / 10, "Mb of labelled indels", words)


@case
def context_predict(scale: int) -> Case:
    training = ("context", "train", "-f", chr20(), "--calls", INDELS, LABELLED_INDELS)
    given = ("-f", chr20(), "--model", once("context.json", *training))
    calls = inputs.repeated_records(INDELS, 2 * scale)
    records = sum(not line.startswith(b"#") for line in inputs.lines_of(calls))
    words = ["context", "predict", *given, "-o", VCF, calls]
    return Case("`context predict`", records, "indels", words)


@case
def tumor_spectrum(scale: int) -> Case:
    mafs = inputs.patient_mafs(100 * scale)
    words = ["tumor", "spectrum", "-f", chr20(), "-o", "spectra.tsv", *mafs]
    return Case("`tumor spectrum`", len(mafs), "MAFs", words)


@case
def tumor_train_spectra(scale: int) -> Case:
    words = ["tumor", "train-spectra", "-o", "model.json", inputs.spectra(300 * scale)]
    return Case("`tumor train-spectra`", 300 * scale, "samples", words)


@case
def tumor_predict_spectra(scale: int) -> Case:
    model = once("spectra.json", "tumor", "train-spectra", inputs.spectra(1000))
    words = ["tumor", "predict-spectra", "--model", model, "-o", "classes.tsv"]
    return Case(
        "`tumor predict-spectra`", 1000 * scale, "samples", [*words, inputs.spectra(1000 * scale)]
    )


def read_training(epochs: int) -> Words:
    given = ("-f", chr20(), "--population", shared() / "data" / "chr20" / "panel.vcf.gz")
    return ["tumor", "train-reads", *given, "--epochs", epochs, *inputs.real_mafs()]


@case
def tumor_train_reads(scale: int) -> Case:
    words = [*read_training(scale), "-o", scratch("every_tool") / "reads"]
    return Case("`tumor train-reads`", scale, "epochs on 12 MAFs", words)


def classification(genome: Genome) -> Words:
    model = scratch("every_tool") / "reads.model.json"
    if not model.exists():
        once("reads", *read_training(1))
    return ["tumor", "classify", *genome.given, "--model", model, genome.reads]


@case
def tumor_classify(scale: int) -> Case:
    genome = Genome(scale)
    return genome.case("`tumor classify`", [*classification(genome), "-o", "classified"])


@case
def report(scale: int) -> Case:
    genome = Genome(scale)
    files = genome.made_by("call", "calls.vcf.gz"), genome.made_by("count", "counts.parquet")
    return genome.case("`report`", ["report", *genome.given, "-o", "report", *files])


@case
def shards(scale: int) -> Case:
    folder = inputs.exome(20_000 * scale)
    words = ["shards", "-f", folder / "ref.fa", "-R", folder / "targets.bed", "-o", "shards"]
    return Case("`shards`", 20_000 * scale, "targets", words)


@case
def gather(scale: int) -> Case:
    fasta, parts = inputs.vcf_parts(Genome(10).made_by("call", "calls.vcf.gz"), 10 * scale)
    script = '"$0" concat --naive -o peer.vcf.gz "$@" && "$0" index -tf peer.vcf.gz'
    peer = shell("bcftools concat --naive, index", BCFTOOLS, script, *parts)
    words = ["gather", "-f", fasta, "-o", VCF, *parts]
    return Case("`gather`", len(parts), "VCFs of 4 Mb", words, peer)


@case
def index(scale: int) -> Case:
    genome = Genome(scale)
    peer = "samtools index", "samtools", ["samtools", "index", genome.reads, "peer.bai"]
    return genome.case("`index`", ["index", "-o", "indexes", genome.reads], peer)


@case
def pipeline(scale: int) -> Case:
    genome, sheet = Genome(scale), Path(f"samples-{scale}.csv").resolve()
    sheet.write_text(f"sample,reads\nNA12878,{genome.reads}\n")
    words = ["run", ROOT, "--input", sheet, "--fasta", genome.fasta]
    words += ["--population", genome.folder / "population.vcf.gz", "--outdir", f"results-{scale}"]
    nextflow = shutil.which("nextflow") or ROOT / ".venv" / "bin" / "nextflow"
    return genome.case("the pipeline, with `prior`", words)._replace(program=nextflow)
