"""`bcaller context` on ContextNN's data and on real GATK indels."""

import json
from pathlib import Path

import numpy as np
import pysam
from harness import BCALLER, Cost, print_table, run, scratch, shared
from samples import chr20

from bcaller.context.labelled import read_labelled
from bcaller.context.measures import auroc
from bcaller.context.options import Labelled

HALVES = ("20:1-32000000", "20:32000001-")


def train(folder: Path, *words: object) -> tuple[Cost, dict]:
    files = ("-o", folder / "model.json", "--report", folder / "report.json")
    cost = run(BCALLER, "context", "train", *files, *words)
    return cost, json.loads((folder / "report.json").read_text())


def contextnn_data(data: Path, folder: Path) -> None:
    rows = []
    for preset in ("contextnn", "default"):
        words = (
            "--preset",
            preset,
            "--test",
            data / "contextnn.test.tsv",
            data / "contextnn.train.tsv",
        )
        runs = [train(folder, "--seed", seed, *words) for seed in range(5)]
        accuracy, area = (
            np.mean([each["test"][key] for _, each in runs]) for key in ("accuracy", "auroc")
        )
        bayes, cpu = runs[0][1]["bayes"]["error"], max(cost.cpu for cost, _ in runs)
        rows.append([preset, f"{accuracy:.4f}", area, f"{bayes:.1%}", cpu])
    header = ["preset", "test accuracy", "AUROC", "pooled Bayes error", "CPU s"]
    print_table("ContextNN's data, five seeds", header, rows)


def gatk(data: Path, folder: Path) -> None:
    labelled, calls, rows = data / "gatk38.indel.happy.vcf.gz", data / "gatk38.indel.vcf.gz", []
    for name, *options in (
        ("ContextNN's network", "--preset", "contextnn"),
        ("context only", "--context-only"),
        ("default",),
        ("default, F1 loss", "--loss", "f1"),
        ("with GATK's annotations", "--calls", calls),
    ):
        cost, report = train(folder, "-f", chr20(), *options, labelled)
        keys = ("calls", "auroc", "calibration_error", "errors_before", "errors_after")
        rows.append([name, *(report["held_out"][key] for key in keys), cost.cpu])
    examples, _ = read_labelled([labelled], Labelled(chr20(), calls=calls), (1, 1))
    facts, wrong = examples.facts, examples.labels
    # GATK's generic advice for indels.
    failed = (facts["INFO/QD"] < 2) | (facts["QUAL"] < 30) | (facts["INFO/FS"] > 200)
    failed |= facts["INFO/ReadPosRankSum"] < -20
    rows.append(
        ["GATK's hard filters", len(wrong), "", "", wrong.sum(), (failed != wrong).sum(), ""]
    )
    header = ["model", "calls", "AUROC", "calibration error", "errors before", "after", "CPU s"]
    print_table("Real GATK indels, held-out blocks", header, rows)
    print(f"\nBaselines: {report['held_out']['baseline_auroc']}")


def original_vcf(data: Path, folder: Path) -> None:
    """Train on hap.py's file for half of the chromosome, and score GATK's own for the other."""
    labelled, scores, wrong = data / "gatk38.indel.happy.vcf.gz", [], []
    with pysam.VariantFile(str(labelled)) as vcf:
        decisions = {(each.pos, each.alleles): each.samples["QUERY"]["BD"] for each in vcf}
    for seen, unseen in (HALVES, HALVES[::-1]):
        train(folder, "-f", chr20(), "-r", seen, labelled)
        predict(folder, data / "gatk38.indel.vcf.gz", "-r", unseen)
        with pysam.VariantFile(f"{folder}/out.vcf.gz") as vcf:
            for record in vcf:
                if (decision := decisions.get((record.pos, record.alleles))) in ("TP", "FP"):
                    scores.append(record.info["PWRONG"])
                    wrong.append(decision == "FP")
    area = auroc(np.array(scores), np.array(wrong))
    print(f"\nGATK's own VCF of the unseen half: AUROC {area:.3f} ({len(wrong):,} calls)")


def predict(folder: Path, calls: Path, *options: object) -> Cost:
    files = ("-o", folder / "out.vcf.gz", "--model", folder / "model.json", "-f", chr20())
    return run(BCALLER, "context", "predict", *files, *options, calls)


if __name__ == "__main__":
    for part in (gatk, original_vcf, contextnn_data):
        part(shared() / "data" / "context", scratch("context"))
