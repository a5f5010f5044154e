"""The experiment of John Gibson's "BCaller: A Fast, Accurate Bayesian SNP caller", on real chr20.

Plants SNPs in one haplotype, makes 15x reads with BBMap, aligns them with bowtie2, and scores the
paper's model and the default one over every planted SNP. Needs bbmap, bowtie2 and samtools.
"""

import argparse
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from harness import BCALLER, bcftools_call, print_table, run, scratch, shared
from matplotlib.figure import Figure

from bcaller.formats.genome.reference import BASES, Reference
from bcaller.prior.schema import Prior

CONTIG, START, END = "20", 1_000_000, 4_000_000  # what the panel covers
PLANTED = 3000
COVERAGE = 15
WINDOW = 5000
PAPER_CUTOFF = 0.005
DEBIAN_BBMAP = "/usr/share/bbmap"

Snp = tuple[int, str]  # 0-based position and ALT


class Calls(NamedTuple):
    thetas: dict[Snp, float]
    others: int  # called alleles that are not SNPs


def plant(reference: Reference, seed: int) -> tuple[str, set[Snp]]:
    """The mutated region, and its SNPs: positions and bases are uniform, as in the paper."""
    random = np.random.default_rng(seed)
    bases = reference.fetch(0, START, END)
    offsets = random.choice(np.flatnonzero(bases < 4), PLANTED, replace=False)
    bases[offsets] = (bases[offsets] + random.integers(1, 4, PLANTED)) % 4
    letters = np.frombuffer(BASES.encode(), np.uint8)[bases].tobytes().decode()
    return letters, {(START + offset, letters[offset]) for offset in offsets.tolist()}


def make_reads(bam: Path, fasta: Path, mutated: str, seed: int) -> None:
    randomreads = shutil.which("randomreads.sh") or shutil.which(
        "randomreads.sh", path=DEBIAN_BBMAP
    )
    if not (randomreads and shutil.which("bowtie2") and shutil.which("samtools")):
        print("skipped: needs bbmap, bowtie2 and samtools")
        sys.exit(0)
    index = scratch("paper") / "chr20"
    if not index.with_suffix(".rev.2.bt2").exists():
        run("bowtie2-build", fasta, index)
    folder = bam.parent
    (folder / "mutated.fa").write_text(f">mutated\n{mutated}\n")
    # BBMap writes its own index to the current folder.
    generate = 'cd "$1" && "$0" -Xmx1g ref=mutated.fa out=reads.fq coverage="$2" seed="$3"'
    run("bash", "-c", generate, randomreads, folder, COVERAGE, seed)
    align = (
        'set -o pipefail; bowtie2 -x "$0" -U "$1" --rg-id 1 --rg SM:planted | samtools sort -o "$2"'
    )
    run("bash", "-c", align, index, folder / "reads.fq", bam)
    run("samtools", "index", bam)


def read_calls(path: Path, genotyped: bool) -> Calls:
    """Every ALT with its THETA or, if `genotyped`, those in a passing genotype, scored 1."""
    thetas, others = {}, 0
    with pysam.VariantFile(str(path)) as records:
        for record in records:
            sample = record.samples[0]
            passing = set(record.filter) <= {"PASS"}
            for number, alt in enumerate(record.alts, 1):
                if genotyped and not (passing and number in sample["GT"]):
                    continue
                if len(alt) == len(record.ref) and alt[1:] == record.ref[1:]:
                    thetas[record.start, alt[0]] = 1.0 if genotyped else sample["THETA"][number - 1]
                else:
                    others += 1
    return Calls(thetas, others)


def split_thetas(calls: Calls, planted: set[Snp]) -> tuple[np.ndarray, np.ndarray]:
    """THETA of every planted SNP (0 if it was not called), and of every false SNP."""
    true = [calls.thetas.get(snp, 0.0) for snp in planted]
    false = [theta for snp, theta in calls.thetas.items() if snp not in planted]
    return np.sort(true), np.sort(false)


def best_cutoff(true: np.ndarray, false: np.ndarray) -> float:
    """The THETA that, with hindsight, gives the fewest missed and false SNPs."""
    cutoffs = np.unique(true[true > 0])
    errors = np.searchsorted(true, cutoffs) + len(false) - np.searchsorted(false, cutoffs)
    return float(cutoffs[errors.argmin()])


def score_row(name: str, calls: Calls, planted: set[Snp], cutoff: float) -> list[object]:
    kept = {snp for snp, theta in calls.thetas.items() if theta >= cutoff}
    found = len(kept & planted)
    recall = f"{found / len(planted):.2%}"
    return [name, found, len(planted) - found, recall, f"{len(kept) - found:,}", calls.others]


def new_axes(label: str):
    axes = Figure(figsize=(8, 3.2), dpi=100, layout="constrained").subplots()
    axes.set(xlabel="Position on chr20 (Mb)", ylabel=label, xlim=(START / 1e6, END / 1e6))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def draw_windows(path: Path, starts: np.ndarray, rates: np.ndarray) -> None:
    axes = new_axes(f"ln P_mut, in windows of {WINDOW:,} bases")
    axes.plot((starts + WINDOW / 2) / 1e6, np.log(rates), ".", color="tab:blue", markersize=4)
    axes.figure.savefig(path)


def draw_thetas(path: Path, calls: Calls, planted: set[Snp]) -> None:
    axes = new_axes("THETA")
    called = calls.thetas.keys()
    for label, snps, color, marker, size in (
        ("false", called - planted, "tab:blue", ".", 1.5),
        ("planted, called", called & planted, "tab:red", ".", 2.5),
        ("planted, not called", planted - called, "black", "x", 5),
    ):
        positions = [position / 1e6 for position, _ in snps]
        thetas = [calls.thetas.get(snp, 0.0) for snp in snps]
        label = f"{label} ({len(snps):,})"
        axes.plot(positions, thetas, marker, color=color, markersize=size, label=label)
    legend = axes.figure.legend(loc="outside upper center", ncols=3, frameon=False)
    for handle in legend.legend_handles:
        handle.set_markersize(7)
    axes.figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--figures", type=Path, help="folder for the two figures")
    arguments = parser.parse_args()
    data, folder = shared() / "data" / "chr20", scratch(f"paper/seed{arguments.seed}")
    fasta, bam, prior = data / "chr20.b37.fa.gz", folder / "reads.bam", folder / "prior.h5"
    reference = Reference(fasta)
    mutated, planted = plant(reference, arguments.seed)
    if not Path(f"{bam}.bai").exists():
        make_reads(bam, fasta, mutated, arguments.seed)
    pileup = folder / "mpileup.vcf.gz"
    if not pileup.exists():
        unfinished = folder / "unfinished.vcf.gz"
        bcftools = shared() / "bench" / "bcftools-latest"
        run(bcftools, "mpileup", "-f", fasta, "-a", "INFO/AD", "-Oz", "-o", unfinished, bam)
        unfinished.replace(pileup)
    run(BCALLER, "prior", "-f", fasta, "-o", prior, "--window", WINDOW, data / "panel.vcf.gz")

    def call(name: str, model: str, *inputs: object) -> Calls:
        output = folder / f"{name}.vcf.gz"
        run(BCALLER, "call", "-f", fasta, "-o", output, "--model", model, *inputs)
        return read_calls(output, genotyped=model == "genotype")

    beta = {
        "reads": call("beta-reads", "beta", "--prior", prior, bam),
        "mpileup": call("beta-mpileup", "beta", "--prior", prior, "--coverage", COVERAGE, pileup),
    }
    scores, spreads = [], []
    for source, calls in beta.items():
        true, false = split_thetas(calls, planted)
        best = best_cutoff(true, false)
        for cutoff, kind in ((PAPER_CUTOFF, "the paper's"), (best, "the best")):
            name = f"beta from {source}, THETA >= {cutoff:.3f} ({kind})"
            scores.append(score_row(name, calls, planted, cutoff - 1e-7))  # VCF holds float32
        spreads.append([source, *np.quantile(true, (0.01, 0.5)), np.median(false), false.max()])
    for name, options in (("with", ["--prior", prior]), ("without", [])):
        calls = call(f"genotype-{name}-prior", "genotype", *options, bam)
        scores.append(score_row(f"genotype (the default), {name} the prior", calls, planted, 0))
    bcftools_call(fasta, folder / "bcftools.vcf.gz", bam)
    peer = read_calls(folder / "bcftools.vcf.gz", genotyped=True)
    scores.append(score_row("bcftools mpileup and call", peer, planted, 0))
    header = ["model", "found", "missed", "recall", "false SNPs", "other alleles"]
    print_table(f"{PLANTED:,} planted SNPs at {COVERAGE}x", header, scores)
    header = ["from", "planted, 1st percentile", "planted, median", "false, median", "false, most"]
    print_table("THETA under the beta model", header, spreads)

    figures = arguments.figures or folder
    starts = np.arange(START, END, WINDOW)
    rates = Prior(prior, reference).mutation_rates(reference.find(CONTIG), starts)
    draw_windows(figures / "paper-windows.png", starts, rates)
    draw_thetas(figures / "paper-thetas.png", beta["mpileup"], planted)


if __name__ == "__main__":
    main()
