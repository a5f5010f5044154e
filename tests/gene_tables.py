"""Simulated genes with known values, as tables."""

import csv

import numpy as np
from scipy.special import expit

CURVE_POINTS = np.concatenate([[0], np.logspace(-8, 0, 100)])


def simulate(model, genes, seed=0):
    """The true values, and the columns of the response and of the features."""
    rng = np.random.default_rng(seed)
    signal, noise, group = (
        rng.normal(size=genes),
        rng.normal(size=genes),
        rng.integers(3, size=genes),
    )
    level = 0.8 * signal + (group == 1)
    expected, error = rng.gamma(2, 10, genes), rng.uniform(0.2, 1.5, genes)
    if model.endswith("poisson"):
        mean = expit(level - 0.5)
        truth = rng.beta(5 * mean, 5 - 5 * mean) if model == "beta-poisson" else rng.gamma(3, mean)
        response = {"obs": rng.poisson(truth * expected), "exp": expected}
    elif model == "logit-normal":
        truth = expit(rng.normal(level - 5, 1))
        seen = np.log(truth) + rng.normal(0, 1, genes)
        response = {str(at): -((seen - np.log(max(at, 1e-9))) ** 2) / 2 for at in CURVE_POINTS}
    else:
        truth = {
            "normal": rng.normal(level, 0.7),
            "spike-and-slab": rng.normal(0.5, 2, genes)
            * (rng.random(genes) < expit(2 * level - 1)),
        }.get(model, level + 0.7 * rng.standard_t(4, genes))
        response = {"log2FoldChange": rng.normal(truth, error), "lfcSE": error}
    ids = {"ensg": [f"G{number:06}" for number in range(genes)]}
    features = {
        "chrom": [f"chr{1 + number % 22}" for number in range(genes)],
        "noise": noise,
        "signal": [f"{each:.5f}" if number % 50 else "" for number, each in enumerate(signal)],
        "group": np.array(["kinase", "channel", "other"])[group],
    }
    return truth, ids | response, ids | features


def write_table(path, columns, order=slice(None), separator="\t"):
    rows = np.array(list(zip(*columns.values(), strict=True)), object)[order]
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([list(columns), *rows])
    return path


def read_table(path):
    with path.open() as file:
        names, *rows = csv.reader(file, delimiter="\t")
    return {
        name: np.array(cells, float if cells[0][0] in "-0123456789" and at else str)
        for at, (name, cells) in enumerate(zip(names, zip(*rows, strict=True), strict=True))
    }


def coverage(truth, estimates):
    return np.mean((estimates["post_lower_95"] <= truth) & (truth <= estimates["post_upper_95"]))
