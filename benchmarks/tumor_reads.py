"""`bcaller tumor` on reads: recall by class, patterns, and healthy and spiked real reads."""

import random
import sys
from pathlib import Path

import numpy as np
import pysam
from harness import BCALLER, ROOT, print_table, run, scratch, shared
from samples import chr20, real

sys.path.append(str(ROOT / "tests"))
from gene_tables import read_table

SEEDS = range(10, 15)  # settings were chosen on 0 to 3
DOSES = (0, 0.001, 0.003, 0.01, 0.03)
HEALTHY = "na12878-novaseq-chr21"


def train(prefix: Path, seed: int, *populations: Path) -> tuple[dict, float]:
    words = [word for each in populations for word in ("--population", each)]
    mafs = sorted((shared() / "data" / "tumor" / "maf").iterdir())
    cost = run(
        BCALLER, "tumor", "train-reads", "-f", chr20(), "-o", prefix, "--seed", seed, *words, *mafs
    )
    return read_table(Path(f"{prefix}.scores.tsv")), cost.cpu


def transplanted(panel: Path, path: Path) -> Path:
    """The panel covers 3 Mb. This puts SNPs of its triplets all along chr20, 4.6 in 1,000 bases."""
    with pysam.FastaFile(str(chr20())) as fasta, pysam.VariantFile(str(panel)) as vcf:
        sequence, rng = fasta.fetch("20").upper(), random.Random(0)
        snps = [each for each in vcf if len(each.ref) == len(each.alts[0]) == 1]
    found = set()
    for snp in rng.choices(snps, k=int(0.0046 * len(sequence))):
        at = sequence.find(sequence[snp.start - 1 : snp.stop + 1], rng.randrange(len(sequence)))
        found |= {(at + 2, snp.ref, snp.alts[0])} if at > 0 else set()
    lines = ["##fileformat=VCFv4.2", '##INFO=<ID=AF,Number=A,Type=Float,Description="">']
    lines += ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
    lines += ["20\t{}\t.\t{}\t{}\t.\t.\tAF=0.1".format(*each) for each in sorted(found)]
    path.write_text("\n".join(lines) + "\n")
    return path


def recall(folder: Path) -> None:
    panel = shared() / "data" / "chr20" / "panel.vcf.gz"
    for name, population in (
        ("panel", panel),
        ("filled", transplanted(panel, folder / "filled.vcf")),
    ):
        runs = [train(folder / f"{name}{seed}", seed, population) for seed in SEEDS]
        keys = ("recall", "precision", "share_with_a_difference")
        means = [
            np.nanmean([np.where(s[key] == "NA", np.nan, s[key]).astype(float) for s, _ in runs], 0)
            for key in keys
        ]
        print_table(
            f"Population: {name}", ["class", *keys], zip(runs[0][0]["class"], *means, strict=True)
        )
        each = np.round([scores["recall"][1:].mean() for scores, _ in runs], 3)
        seconds = max(cpu for _, cpu in runs)
        print(f"\nMean tumour recall {each.mean():.3f} {each}; {seconds:.0f} CPU s")
    patterns = read_table(folder / f"panel{SEEDS[0]}.patterns.tsv")
    for name in ("SKCM", "LUAD"):
        rows = np.flatnonzero(patterns["class"] == name)[:6]
        print(f"\n{name}:", *(f"{patterns['reference'][at]}>{patterns['read'][at]}" for at in rows))


def spiked(reads: Path, path: Path, dose: float) -> Path:
    """So many of the reads get one C>T after a pyrimidine, on either strand."""
    rng = random.Random(1)
    with (
        pysam.AlignmentFile(str(reads)) as given,
        pysam.AlignmentFile(str(path), "wb", template=given) as out,
    ):
        for read in given:
            bases, qualities = read.query_sequence, read.query_qualities
            places = range(1, len(bases) - 1) if rng.random() < dose else ()
            sites = [
                at
                for at in places
                if bases[at - 1 : at + 1] in ("TC", "CC") or bases[at : at + 2] in ("GA", "GG")
            ]
            if sites:
                at = rng.choice(sites)
                read.query_sequence = bases[:at] + "TA"[bases[at] == "G"] + bases[at + 1 :]
                read.query_qualities = qualities
            out.write(read)
    pysam.index(str(path))
    return path


def classify(folder: Path, model: str, reference: Path, reads: Path, *options: object) -> tuple:
    files = ("-f", reference, "-o", folder / "out", "--model", folder / f"{model}.model.json")
    return run(BCALLER, "tumor", "classify", *files, *options, reads), read_table(
        folder / "out.classes.tsv"
    )


def healthy(folder: Path) -> None:
    sample, prior, rows = real(HEALTHY), folder / "prior.h5", []
    run(
        BCALLER,
        "prior",
        "-f",
        sample.reference,
        "-o",
        prior,
        sample.reads.with_name("population.1000g-30x.vcf.gz"),
    )
    masks = {
        "nothing": ("--min-base-quality", 0),
        "low quality": (),
        "and the prior": ("--prior", prior),
    }
    masks["and its own calls"] = ("--prior", prior, "--germline", sample.call("plain"))
    for name, options in masks.items():
        totals = (
            classify(folder, f"{each}{SEEDS[0]}", sample.reference, sample.reads, *options)[1]
            for each in ("panel", "filled")
        )
        rows.append([name, *(f"{1 - each['share'][0]:.2%}" for each in totals)])
    print_table("Healthy reads called tumour", ["masked", "panel", "filled"], rows)
    rows = []
    for dose in DOSES:
        reads = spiked(sample.reads, folder / "spiked.bam", dose)
        totals = classify(folder, f"panel{SEEDS[0]}", sample.reference, reads, "--prior", prior)[1]
        skin = list(totals["class"]).index("SKCM")
        rows.append([dose, int(totals["reads"][skin]), totals["summed_probability"][skin]])
    print_table(
        "Spiked with UV changes", ["share of reads", "called skin", "summed probability"], rows
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["recall", "healthy"]:
        {"recall": recall, "healthy": healthy}[part](scratch("tumor_reads"))
