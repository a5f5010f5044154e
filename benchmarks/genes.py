"""`bcaller genes`: fit and ranking on real genes, coverage on simulated ones, time and memory."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import BCALLER, ROOT, Cost, print_table, run, scratch, shared
from scipy.stats import mannwhitneyu

sys.path.append(str(ROOT / "tests"))
from gene_tables import coverage, read_table, simulate, write_table

ORIGINAL_SECONDS = 174  # CPU, for one iteration of GeneBayes at 1,001 points on these genes
BOUNDS = ("--integration_lb", 0.001, "--integration_ub", 0.999)


def genes(prefix: Path, model: object, *words: object) -> tuple[Cost, list]:
    cost = run(BCALLER, "genes", "-o", prefix, "--model", model, *words)
    return cost, json.loads(Path(f"{prefix}.model.json").read_text())["model"]["curve"]


def auroc(ids: np.ndarray, scores: np.ndarray, labels: dict) -> list[str]:
    """Low scores should mark the labelled genes."""
    areas = []
    for name in ("essential", "haploinsufficient"):
        positive = np.isin(ids, labels["hgnc"][labels[name] == 1])
        wins = mannwhitneyu(scores[~positive], scores[positive]).statistic
        areas.append(f"{wins / positive.sum() / (~positive).sum():.3f}")
    return areas


def real(data: Path, folder: Path) -> None:
    paths, labels, rows = (
        (data / "lof_counts.tsv", data / "features.tsv"),
        read_table(data / "labels.tsv"),
        [],
    )
    for model in ("gamma-poisson", "beta-poisson"):
        cost, (training, held_out, best) = genes(folder / "real", model, *paths)
        found = read_table(folder / "real.per_gene_estimates.tsv")
        rows.append(
            [
                model,
                len(training) - 1,
                cost.cpu,
                cost.megabytes,
                f"{held_out[0]:.4f}",
                f"{held_out[best]:.4f}",
            ]
        )
        for column in ("post_mean", "post_upper_95"):
            rows[-1].append(" / ".join(auroc(found["hgnc"], found[column], labels)))
    header = [
        "model",
        "iterations",
        "CPU s",
        "MB",
        "no features",
        "held-out loss",
        "AUROC of the mean",
        "of the upper end",
    ]
    print_table("Real genes (AUROC: essential / haploinsufficient)", header, rows)
    few, many = (
        genes(folder / "real", "beta-poisson", *BOUNDS, "--total_iterations", count, *paths)[0].cpu
        for count in (1, 31)
    )
    each = (many - few) / 30
    print_table(
        "One iteration at 1,001 points",
        ["CPU s", "GeneBayes' over this"],
        [[each, ORIGINAL_SECONDS / each]],
    )


def simulated(folder: Path) -> None:
    rows = []
    for model in ("gamma-poisson", "beta-poisson", "normal", "logit-normal", "spike-and-slab"):
        truth, response, features = simulate(model, 17_000, seed=21)
        paths = write_table(folder / "y.tsv", response), write_table(folder / "x.tsv", features)
        cost = genes(folder / "simulated", model, *paths)[0]
        found = read_table(folder / "simulated.per_gene_estimates.tsv")
        rows.append([model, f"{coverage(truth, found):.1%}", cost.cpu])
    bins = np.digitize(found["prob_effect"], [0.1, 0.4, 0.9])
    shares = [
        [found["prob_effect"][bins == at].mean(), np.mean(truth[bins == at] != 0)]
        for at in range(4)
    ]
    print_table("The probability of an effect", ["stated", "true"], shares)
    print_table("17,000 simulated genes", ["model", "in the 95% interval", "CPU s"], rows)


def widened(features: Path, path: Path, width: int) -> Path:
    """The real features, then noise with 2% gaps."""
    rng = np.random.default_rng(0)
    cells = np.array(
        [f"\t{each:.2f}" for each in np.linspace(0, 9.99, 980)] + ["\t  NA"] * 20, "S5"
    )
    header, *lines = features.read_text().splitlines()
    more = width - header.count("\t") + 1
    with path.open("wb") as file:
        file.write("\t".join([header, *(f"noise{at}" for at in range(more))]).encode() + b"\n")
        for line in lines:
            file.write(line.encode() + cells[rng.integers(1000, size=more)].tobytes() + b"\n")
    return path


def wide(data: Path, folder: Path) -> None:
    rows = []
    for width in (1250, 65_000):
        features = widened(data / "features.tsv", folder / "wide.tsv", width)
        cost, (_, held_out, best) = genes(
            folder / "wide", "gamma-poisson", data / "lof_counts.tsv", features
        )
        rows.append([f"{width:,}", cost.cpu, f"{cost.megabytes:,.0f}", f"{held_out[best]:.4f}"])
    print_table("Wide tables", ["features", "CPU s", "MB", "held-out loss"], rows)


if __name__ == "__main__":
    with TemporaryDirectory(dir=scratch("genes")) as name:
        for part in sys.argv[1:] or ["simulated", "real", "wide"]:
            more = () if part == "simulated" else (shared() / "data" / "genes",)
            {"simulated": simulated, "real": real, "wide": wide}[part](*more, Path(name))
