"""Train the network on some patients' reads, and judge it on other patients'."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bcaller.devices import limit_threads
from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference
from bcaller.formats.io.output import staged_together
from bcaller.formats.tables.frames import table_text
from bcaller.native.jit import Array
from bcaller.tumor.maf import read_mafs
from bcaller.tumor.reads import plots, splits
from bcaller.tumor.reads.columns import DIFFERS
from bcaller.tumor.reads.examples import Sites, draw_reads, gather_sites, learnable
from bcaller.tumor.reads.fitting import fit_weights
from bcaller.tumor.reads.germline import population
from bcaller.tumor.reads.network import NORMAL, Network
from bcaller.tumor.reads.options import Training
from bcaller.tumor.reads.patterns import find_patterns

TEST_READS = 2000  # of each tumour class, and as many normal reads as all of those
MAX_CLASSES = 100
_MOST_MUTATIONS = 100_000  # of a class

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Study:
    classes: list[str]
    sites: Sites
    rows: list[list[Array]]  # by split, then tumour class: the sites to use
    options: Training
    chance: np.random.Generator

    def reads(self, rows: Array, labels: Array) -> Array:
        return draw_reads(self.sites, rows, labels > 0, self.options.error_rate, self.chance)

    def balanced(self, split: int) -> tuple[Array, Array]:
        """Reads and labels, drawn with replacement."""
        rows = np.concatenate([self.chance.choice(each, TEST_READS) for each in self.rows[split]])
        labels = np.append(np.repeat(np.arange(1, len(self.classes)), TEST_READS), 0 * rows)
        return self.reads(np.tile(rows, 2), labels), labels


def _prepare(mafs: Sequence[Path], options: Training, folder: Path) -> _Study:
    reference, chance = Reference(options.fasta), np.random.default_rng(options.seed)
    cohort = read_mafs(mafs, reference, coding_only=not options.noncoding)
    mutations = cohort.mutations[learnable(cohort.mutations)]
    present, patients = np.unique(mutations["patient"], return_inverse=True)
    names, classes = np.unique(np.array(cohort.classes)[present], return_inverse=True)
    for name in sorted(set(cohort.classes)):
        if name.lower() == NORMAL or np.sum(names[classes] == name) < splits.LEAST_PATIENTS:
            raise InputError(
                f"class {name}",
                f"is named normal, or has under {splits.LEAST_PATIENTS} patients with mutations",
                "give one MAF for each tumour class, or a column class",
            )
    if len(names) > MAX_CLASSES:
        raise InputError(
            mafs[0], f"is of one of {len(names)} classes", f"give at most {MAX_CLASSES}"
        )
    parts = splits.split_patients(classes, chance)

    def chosen(split: int, label: int) -> Array:
        rows = np.flatnonzero(((parts == split) & (classes == label))[patients])
        kept = rows[splits.capped(patients[rows], options.patient_share, chance)]
        return chance.permutation(kept)[:_MOST_MUTATIONS]

    with population(reference, options.population, options.prior, folder) as prior:
        sites = gather_sites(mutations, reference, prior)
    rows = [[chosen(split, label) for label in range(len(names))] for split in range(2)]
    return _Study([NORMAL, *names.tolist()], sites, rows, options, chance)


def _fit(study: _Study) -> Network:
    """Then normal is favoured, if need be, until enough fresh normal reads are called so."""
    own = study.rows[splits.TRAINING]
    rows = np.concatenate(own)
    labels = np.repeat(np.arange(1, len(own) + 1), [*map(len, own)])
    normal = study.chance.choice(rows, len(rows) // 2)  # most equal the reference, and teach little
    rows, labels = np.append(rows, normal), np.append(labels, 0 * normal)
    weights = fit_weights(
        labels, lambda at: study.reads(rows[at], labels[at]), study.options.epochs, study.chance
    )
    network = Network(study.classes, weights)
    reads, truth = study.balanced(splits.TRAINING)
    logits = network.logits(reads[truth == 0])
    needed = np.quantile(logits[:, 1:].max(axis=1) - logits[:, 0], study.options.normal_recall)
    weights["dense_bias"][0] += max(needed + 1e-6, 0)
    return network


def train_reads(mafs: Sequence[Path], prefix: Path, options: Training) -> Network:
    limit_threads(options.threads)
    with staged_together(
        prefix, [*mafs, options.fasta, options.prior, *options.population]
    ) as output:
        model = output(".model.json")
        study = _prepare(mafs, options, model.parent)
        network, classes = _fit(study), study.classes
        model.write_text(network.text())
        reads, truth = study.balanced(splits.TEST)
        probabilities, confusion = network.probabilities(reads), np.zeros((len(classes),) * 2, int)
        np.add.at(confusion, (truth, probabilities.argmax(axis=1)), 1)
        recall = np.diag(confusion) / confusion.sum(axis=1)
        scores: dict[str, Any] = {
            "class": classes,
            "recall": recall,
            "precision": np.diag(confusion)
            / np.where(confusion.any(axis=0), confusion.sum(axis=0), np.nan),
            "test_reads": confusion.sum(axis=1),
            "test_mutations": [0, *map(len, study.rows[splits.TEST])],
            "training_mutations": [0, *map(len, study.rows[splits.TRAINING])],
            "share_with_a_difference": np.bincount(truth, DIFFERS[reads].any(axis=1))
            / confusion.sum(axis=1),
        }
        patterns, top_reads = find_patterns(network, reads, probabilities)
        matrix: dict[str, Any] = {
            "true class": classes,
            **dict(zip(classes, confusion.T, strict=True)),
        }
        for name, table in (
            ("scores", scores),
            ("confusion", matrix),
            ("patterns", patterns),
            ("activations", top_reads),
        ):
            output(f".{name}.tsv").write_text(table_text(table), "utf-8")
        plots.plot_confusion(output(".confusion.png"), classes, confusion)
        plots.plot_patterns(output(".patterns.png"), classes[1:], patterns)
    log.info(
        "other patients' reads: normal recall %.3f, mean tumour recall %.3f",
        recall[0],
        recall[1:].mean(),
    )
    return network
