from pathlib import Path
from typing import Any

import click

from bcaller.boosting.options import Boosting, Integration
from bcaller.cli import options
from bcaller.genes.options import MODELS, GeneJob

_SETTINGS = (GeneJob, Boosting, Integration)
_SHARE = click.FloatRange(0, 1, min_open=True)


def _setting(name: str, kind: Any, text: str) -> options.Decorator:
    """GeneBayes spells its options with underscores; the other tools' dashes work too."""
    default = next(getattr(each, name) for each in _SETTINGS if hasattr(each, name))
    spellings = dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"])
    if kind is tuple:
        kind, default = options.Listed(str), ",".join(default) or None
    if kind is bool:
        return click.option(*spellings, name, is_flag=True, help=text)
    return click.option(*spellings, name, type=kind, default=default, help=text)


@click.command()
@options.output("Prefix of the files to write.")
@_setting("model", str, f"{', '.join(MODELS)}, or a Python file of your own.")
@_setting("gene_column", str, "The column of ids.  [default: ensg, hgnc, gene or gene_id]")
@_setting("response_columns", tuple, "The likelihood's columns, in its order.")
@_setting("categorical", tuple, "Features whose numbers are categories.")
@_setting("trained", options.INPUT_FILE, "Use this PREFIX.model.json, and train nothing.")
@_setting("given_priors", bool, "FEATURES holds each gene's prior parameters; train nothing.")
@_setting("integration_lb", float, "The least value of the gene property.")
@_setting("integration_ub", float, "Its greatest value.")
@_setting("n_integration_pts", click.IntRange(21), "Points of numerical integration.")
@_setting("numerical", bool, "Integrate even where there is a closed form.")
@_setting("total_iterations", click.IntRange(0), "The most iterations.")
@_setting("early_stopping_iter", click.IntRange(0), "Stop after so many with no gain; 0: never.")
@_setting("validation_chromosomes", tuple, "Held out to decide when to stop.")
@_setting("lr", _SHARE, "Learning rate.")
@_setting("max_depth", click.IntRange(1, 20), "Of a tree.")
@_setting("n_trees_per_iteration", click.IntRange(1), "For each parameter.")
@_setting("min_child_weight", click.FloatRange(0), "About the fewest genes in a leaf.")
@_setting("reg_alpha", click.FloatRange(0), "XGBoost's L1 penalty.")
@_setting("reg_lambda", click.FloatRange(0), "XGBoost's L2 penalty.")
@_setting("subsample", _SHARE, "Share of the genes that an iteration sees.")
@_setting("colsample", _SHARE, "Share of the features that a split sees.")
@_setting("max_features", click.IntRange(1), "Of more features, use the best so many at a time.")
@options.seed
@options.threads
@click.argument(
    "tables", type=options.INPUT_FILE, nargs=-1, required=True, metavar="RESPONSE FEATURES"
)
def command(tables: tuple[Path, ...], output: Path, **given: Any) -> None:
    """Estimate a property of each gene, with a prior learned from the genes' features.

    With --trained, FEATURES alone gives each gene's prior.
    """
    if len(tables) != 2 and not (len(tables) == 1 and given["trained"]):
        raise click.UsageError("give two tables, RESPONSE and FEATURES")
    from bcaller.genes.run import estimate_genes

    job, boosting, integration = (options.build(each, given) for each in _SETTINGS)
    response = tables[0] if len(tables) == 2 else None
    estimate_genes(response, tables[-1], output, job, boosting, integration)
