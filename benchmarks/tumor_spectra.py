"""Tumour type from TCGA exomes' spectra: five-fold accuracy and calibration, through the tools.

Arguments are seeds of the folds; the default is 1.
"""

import csv
import sys

import numpy as np
from harness import BCALLER, print_table, run, scratch, shared

from bcaller.formats.tables.spectra import Spectra, read_spectra
from bcaller.tumor.spectra.fit import FOLDS, assign_folds, measure

FOLDER = scratch("tumor_spectra")
TABLES = [shared() / "data" / "tumor" / f"spectra.{part}.tsv.gz" for part in ("train", "test")]
MEASURES = ["samples", "accuracy", "top_three", "log_loss", "calibration_error"]


def write(path, spectra, rows):
    names, classes = (np.array(each)[rows].tolist() for each in spectra[:2])
    path.write_text(Spectra(names, classes, spectra.counts[rows]).text())
    return path


def cross_validate(spectra, classes, labels, seed):
    folds = assign_folds(labels, np.random.default_rng(seed))
    chances, costs = np.zeros((len(labels), len(classes))), []
    model, output = FOLDER / "model.json", FOLDER / "predicted.tsv"
    for held in folds == np.arange(FOLDS)[:, None]:
        known = write(FOLDER / "train.tsv", spectra, ~held)
        unknown = write(FOLDER / "test.tsv", spectra, held)
        trained = run(BCALLER, "tumor", "train-spectra", "-o", model, known)
        used = run(BCALLER, "tumor", "predict-spectra", "-o", output, "--model", model, unknown)
        costs.append([trained.cpu, trained.megabytes, used.cpu, used.megabytes])
        with output.open() as handle:
            rows = csv.DictReader(handle, delimiter="\t")
            chances[held] = [[float(row[name]) for name in classes] for row in rows]
    return chances, np.mean(costs, axis=0)


def report(spectra, seed):
    classes, labels = np.unique(spectra.classes, return_inverse=True)
    chances, costs = cross_validate(spectra, classes, labels, seed)
    top, predicted, totals = chances.max(axis=1), chances.argmax(axis=1), spectra.counts.sum(axis=1)
    groups = {"all": totals >= 0}
    for low, high in ((0, 30), (30, 100), (100, 300), (300, np.inf)):
        groups[f"mutations in [{low}, {high})"] = (totals >= low) & (totals < high)
    for low, high in ((0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1)):
        groups[f"top probability in ({low}, {high}]"] = (top > low) & (top <= high)
    print_table(
        f"Five folds, seed {seed}",
        ["", *MEASURES, "mean top probability"],
        (
            [name, *measure(np.log(chances[rows]), labels[rows]).values(), top[rows].mean()]
            for name, rows in groups.items()
        ),
    )
    right = predicted == labels
    print_table(
        "By class",
        ["class", "samples", "recall", "precision"],
        (
            [name, (labels == at).sum(), right[labels == at].mean(), right[predicted == at].mean()]
            for at, name in enumerate(classes)
        ),
    )
    header = ["train, CPU s", "MB", "predict, CPU s", "MB"]
    print_table("Mean cost of a fold", header, [costs.tolist()])


def agreement(published):
    """A patient's chr20 mutations should fit within the published counts of their whole exome."""
    data, output = shared() / "data", FOLDER / "chr20.tsv"
    mafs, fasta = sorted((data / "tumor" / "maf").glob("*.gz")), data / "chr20" / "chr20.b37.fa.gz"
    cost = run(BCALLER, "tumor", "spectrum", "-f", fasta, "-o", output, *mafs)
    ours = read_spectra([output], labelled=False)
    _, here, there = np.intersect1d(ours.samples, published.samples, return_indices=True)
    counts, exomes = ours.counts[here], published.counts[there]
    fitting = [np.minimum(counts, each) for each in (exomes, np.roll(exomes, 1, axis=1))]
    kinds = {"substitutions": slice(96), "indels of one base": slice(96, 120)}
    kinds |= {"longer indels": slice(120, 168), "with microhomology": slice(168, None)}
    print_table(
        f"Channels of {len(here)} patients, counted in {cost.cpu:.1f} CPU s",
        ["", "mutations", "share that fit", "if shifted by one channel"],
        (
            [
                name,
                counts[:, own].sum(),
                *(each[:, own].sum() / counts[:, own].sum() for each in fitting),
            ]
            for name, own in kinds.items()
        ),
    )


if __name__ == "__main__":
    exomes = read_spectra(TABLES, labelled=True)
    agreement(exomes)
    for argument in sys.argv[1:] or ["1"]:
        report(exomes, int(argument))
