"""From two tables to each gene's posterior."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bcaller.boosting import families
from bcaller.boosting.families import Family, Posterior
from bcaller.boosting.fit import NotFinite, fit
from bcaller.boosting.marginal import Marginal, from_raw, make_marginal, to_raw
from bcaller.boosting.options import Boosting, Integration
from bcaller.devices import limit_threads
from bcaller.errors import InputError
from bcaller.formats.genome.reference import examples
from bcaller.formats.io.output import staged_together
from bcaller.formats.tables.frames import table_text
from bcaller.genes import outputs, plots
from bcaller.genes.features import FeatureTable
from bcaller.genes.join import Joined, join
from bcaller.genes.options import MODELS, GeneJob
from bcaller.genes.own_model import OwnModel
from bcaller.genes.response import choose_columns, curve_points, read_response, read_values
from bcaller.genes.stored import Stored
from bcaller.genes.table import GeneTable
from bcaller.native.jit import Array

_BUILT_IN = {
    "gamma-poisson": families.GammaPoisson,
    "beta-poisson": families.BetaPoisson,
    "normal": families.Normal,
    "spike-and-slab": families.SpikeAndSlab,
}

log = logging.getLogger(__name__)


@dataclass
class _Study:
    """The genes that both tables have, with their data."""

    family: Family
    joined: Joined
    response: Array | None
    marginal: Marginal


def _family(model: str, response: GeneTable | None) -> Family:
    if model in _BUILT_IN:
        return _BUILT_IN[model]()
    if model == "logit-normal":
        return families.LogitNormal(curve_points(response) if response else np.zeros(0))
    if not (model.endswith(".py") and Path(model).is_file()):
        raise InputError(
            f"--model {model}",
            "is no model and no Python file",
            f"choose one of {', '.join(MODELS)}",
        )
    return OwnModel(Path(model))


def _model_name(job: GeneJob, stored: Stored | None) -> str:
    given = job.model.lower() if job.model and job.model.lower() in MODELS else job.model
    if stored is None:
        if given is None:
            raise InputError("--model", "is not given", f"choose one of {', '.join(MODELS)}")
        return given
    if stored.model in MODELS and given in (None, stored.model):
        return stored.model
    if stored.model in MODELS or given in (None, *MODELS):  # a model file never names code to run
        raise InputError(job.trained, f"was trained with {stored.model}", "give that as --model")
    return str(given)


def estimate_genes(
    response: Path | None,
    features: Path,
    prefix: Path,
    job: GeneJob,
    boosting: Boosting,
    integration: Integration,
) -> Posterior:
    """Write the files under `prefix`. With no response, a trained model gives the priors alone."""
    limit_threads(boosting.threads)
    stored = Stored.read(job.trained) if job.trained else None
    model = _model_name(job, stored)
    if stored and integration == Integration():
        integration = stored.integration
    data = GeneTable(response, job.gene_column) if response else None
    described, family = GeneTable(features, job.gene_column), _family(model, data)
    values = read_response(data, family, job.response_columns) if data else None

    def study(complete: Array | None = None) -> _Study:
        if data is None or values is None:
            joined, own = join([described], [complete]), None
        else:
            joined = join([data, described], [np.isfinite(values.sum(axis=1)), complete])
            own = values[joined.rows[0]]
        return _Study(family, joined, own, make_marginal(family, own, integration))

    with staged_together(prefix, [response, features, job.trained, model]) as output:
        table = output(".per_gene_estimates.tsv")
        if job.given_priors:
            columns = choose_columns(described, list(family.parameters), ())
            given = read_values(described, columns, list(family.parameters.values()))
            genes = study(np.isfinite(given.sum(axis=1)))
            raw = to_raw(family, given[genes.joined.rows[-1]])
        elif stored:
            loaded = _stored_features(described, stored, family, job)
            genes = study()
            raw = stored.fit(family).raw(
                loaded.take(genes.joined.rows[-1], stored.categories), boosting.threads
            )
        else:
            if not described.value_columns:
                raise InputError(features, "has no features", "add columns beside the ids")
            loaded = FeatureTable(described, described.value_columns, job.categorical)
            genes = study()
            raw = _train(
                genes,
                loaded,
                (Path(model).name, _as_used(integration, genes.marginal)),
                job,
                boosting,
                output,
            )
        return _write_estimates(genes, raw, table, output)


def _as_used(how: Integration, marginal: Marginal) -> Integration:
    """With the bounds that the data gave, so that new genes get the same prior."""
    lower, upper = marginal.bounds or (None, None)
    return replace(how, integration_lb=lower, integration_ub=upper)


def _stored_features(
    described: GeneTable, stored: Stored, family: Family, job: GeneJob
) -> FeatureTable:
    if dict(family.parameters) != stored.parameters:
        raise InputError(
            job.trained, "has other parameters than --model", "give the model it was trained with"
        )
    splits = (forest.splits(at) for forest in stored.forests for at in range(len(stored.start)))
    needed = {name.lower(): name for each in splits for name, _ in each}
    names = described.table.names
    columns = {
        names[at].lower(): at for at in described.value_columns if names[at].lower() in needed
    }
    if absent := [name for key, name in needed.items() if key not in columns]:
        raise InputError(
            described.path, f"lacks features that the model uses: {examples(absent)}", "add them"
        )
    for key, column in columns.items():
        names[column] = needed[key]
    categorical = [name for name in stored.categories if name.lower() in needed]
    return FeatureTable(described, list(columns.values()), categorical)


def _train(
    genes: _Study,
    loaded: FeatureTable,
    model: tuple[str, Integration],
    job: GeneJob,
    boosting: Boosting,
    output: Callable[[str], Path],
) -> Array:
    assert genes.response is not None
    family, features = genes.family, loaded.take(genes.joined.rows[-1])
    held_out = np.zeros(len(genes.response), np.bool_)
    if boosting.early_stopping_iter:
        held_out = genes.joined.held_out(job.validation_chromosomes)
        boosting = boosting if held_out.any() else replace(boosting, total_iterations=0)
    try:
        fitted = fit(family, genes.response, features, held_out, boosting, genes.marginal)
    except NotFinite as error:
        raise InputError(
            genes.joined.tables[0].path,
            f"{genes.joined.keys[error.args[0]]} has no finite likelihood under this model",
            "check its values, the model and the integration bounds",
        ) from error
    curve = fitted.curve
    if curve.held_out:
        losses = curve.held_out[curve.best], curve.held_out[0]
        log.info("kept %d iterations; held-out loss %.4f a gene, from %.4f", curve.best, *losses)
        if 0 < boosting.total_iterations == curve.best:
            log.warning("the loss was still falling; raise --total_iterations")
    categories = {name: list(levels) for name, levels in features.categories.items()}
    stored = Stored(
        model[0],
        dict(family.parameters),
        model[1],
        categories,
        fitted.start.tolist(),
        fitted.forests,
        curve,
    )
    output(".model.json").write_text(stored.text())
    counts, gains = outputs.importance(fitted.forests, features.names, len(fitted.start))
    columns = {f"param{at}_importance": each for at, each in enumerate(counts)}
    columns |= {f"param{at}_gain": each for at, each in enumerate(gains)}
    output(".feature_importance.tsv").write_text(
        table_text({"feature": features.names, **columns}), "utf-8"
    )
    plots.plot_training(output(".training.png"), curve)
    plots.plot_importance(
        output(".importance.png"), features.names, dict(zip(family.parameters, gains, strict=True))
    )
    return fitted.raw(features, boosting.threads)


def _write_estimates(
    genes: _Study, raw: Array, table: Path, output: Callable[[str], Path]
) -> Posterior:
    posterior, ids, left_out = (
        genes.marginal.posterior(raw),
        genes.joined.ids(),
        genes.joined.left_out,
    )
    pressed = outputs.check_integration(
        posterior, genes.marginal.bounds, genes.family, genes.joined.keys
    )
    columns = outputs.estimates(genes.family, from_raw(genes.family, raw), posterior, pressed)
    table.write_text(table_text(ids | columns), "utf-8")
    output(".left_out.tsv").write_text(
        table_text({"gene": left_out, "reason": left_out.values()}), "utf-8"
    )
    if genes.response is not None:
        plots.plot_shrinkage(output(".shrinkage.png"), genes.marginal.alone(), posterior)
    return posterior
