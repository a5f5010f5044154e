"""From tables of spectra to a model, and from a model to a table of classes."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.channels import SUBSTITUTIONS
from bcaller.formats.io.output import staged
from bcaller.formats.tables.frames import table_text
from bcaller.formats.tables.spectra import read_spectra
from bcaller.tumor.spectra.model import Model

LEAST_MUTATIONS = 30  # with fewer, most exomes are misclassified
_RANKS = ("predicted", "second", "third")
_OWN_COLUMNS = ("sample", *_RANKS, "status", "mutations")

log = logging.getLogger(__name__)


def train_spectra(
    tables: Sequence[Path], output: Path, *, indels: bool = True, seed: int = 0, threads: int = 1
) -> None:
    from bcaller.tumor.spectra.fit import fit  # predicting need not wait for JAX

    with staged(output, tables) as partial:
        spectra, source = read_spectra(tables, labelled=True), ", ".join(map(str, tables))
        if taken := [name for name in spectra.classes if name.lower() in _OWN_COLUMNS]:
            raise InputError(source, f"class {taken[0]} would clash with a column", "rename it")
        if not indels:
            spectra = spectra._replace(counts=spectra.counts[:, : len(SUBSTITUTIONS)])
        model = fit(spectra, source, seed, threads)
        partial.write_text(model.text())
    log.info(
        "on %(samples)d held-out samples: accuracy %(accuracy).3f, top three %(top_three).3f",
        model.held_out,
    )


def predict_spectra(tables: Sequence[Path], model_path: Path, output: Path) -> None:
    with staged(output, [*tables, model_path]) as partial:
        model, spectra = Model.read(model_path), read_spectra(tables, labelled=False)
        if spectra.counts.shape[1] < len(model.channels):
            raise InputError(
                tables[0],
                f"has no indel columns, which {model_path} needs",
                "add them, or train with --no-indels",
            )
        counts = spectra.counts[:, : len(model.channels)]
        probabilities, totals = model.probabilities(counts), counts.sum(axis=1)
        ranked = np.array(model.classes)[np.argsort(-probabilities, axis=1, kind="stable")]
        columns: dict[str, Any] = {"sample": spectra.samples}
        columns |= dict.fromkeys(_RANKS, [""] * len(counts))  # of two classes, none is third
        columns |= dict(zip(_RANKS, ranked.T, strict=False))
        columns["status"] = np.select(
            [totals < LEAST_MUTATIONS, totals > 2 * model.most_mutations],
            ["too_few_mutations", "too_many_mutations"],
            "ok",
        )
        columns["mutations"] = totals
        columns |= dict(zip(model.classes, probabilities.T, strict=True))
        partial.write_text(table_text(columns), encoding="utf-8")
