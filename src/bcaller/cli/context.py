from pathlib import Path
from typing import Any

import click

from bcaller.cli import options
from bcaller.context.options import MAX_FLANK, PRESETS, SIDES, Labelled, Training

_FLANK = click.IntRange(1, MAX_FLANK)
_fasta = options.optional_fasta("Needed for a VCF.")
_model = click.option("--model", type=options.INPUT_FILE, required=True, help="From `train`.")
_sample = click.option("--sample", help="Which sample, if the caller's VCF has several.")
_labelled = options.together(
    _fasta,
    options.region,
    options.bed,
    click.option(
        "--calls",
        type=options.INPUT_FILE,
        help="The caller's own VCF, for the annotations that hap.py drops.",
    ),
    _sample,
    options.seed,
    options.threads,
    click.argument("labelled", type=options.INPUT_FILE, nargs=-1, required=True),
)
_training = options.together(
    click.option(
        "--preset",
        type=options.choice(PRESETS),
        default=Training.preset,
        help="Boosted trees over all that is known, or ContextNN's network over 12 bases.",
    ),
    click.option(
        "--variants", type=options.choice(("indels", "snps")), default="indels", help="Which calls."
    ),
    click.option(
        "--loss",
        type=options.choice(("cross-entropy", "f1")),
        default=Training.loss,
        help="f1 aims at the F1 of finding wrong calls.",
    ),
    click.option(
        "--block", type=click.IntRange(1), default=Training.block, help="Bases held out together."
    ),
)


@click.group()
def command() -> None:
    """Learn which calls to distrust, for any caller's VCF.

    LABELLED is a VCF from `bcaller evaluate` or hap.py, or a table with `context` and `wrong`.
    """


@command.command()
@options.output("Model to write, as JSON.")
@_training
@click.option("--flank", type=_FLANK, help="Bases on a side.  [default: 48; contextnn: 12]")
@click.option("--side", type=options.choice(SIDES), help="[default: both; contextnn: right]")
@click.option("--context-only", is_flag=True, help="Use none of the call's own facts.")
@click.option("--test", type=options.INPUT_FILE, help="More labelled calls, only to judge it on.")
@click.option("--report", type=click.Path(path_type=Path), help="JSON of its figures, to write.")
@_labelled
def train(labelled: tuple[Path, ...], output: Path, **given: Any) -> None:
    """Train a model, and judge it on blocks of the genome that it did not see."""
    from bcaller.context.run import train_model

    source, training = options.build(Labelled, given), options.build(Training, given)
    train_model(labelled, output, source, training, given["test"], given["report"])


@command.command()
@options.output("VCF (.vcf or .vcf.gz) or table to write.")
@_model
@_fasta
@click.option(
    "--filter-at", type=click.FloatRange(0, 1), help="Set FILTER from this probability up."
)
@options.region
@options.bed
@_sample
@options.threads
@click.argument("calls", type=options.INPUT_FILE)
def predict(calls: Path, output: Path, **given: Any) -> None:
    """Add the probability of being wrong: INFO/PWRONG to a VCF, or p_wrong to a table."""
    from bcaller.context.predict import Prediction, predict

    predict(calls, output, Prediction(**given))


@command.command()
@options.output("Prefix of the files to write.")
@_model
@_labelled
def explain(labelled: tuple[Path, ...], output: Path, model: Path, **given: Any) -> None:
    """Attribute a model's scores to positions and bases, and list the worst contexts."""
    from bcaller.context.run import explain_model

    source = options.build(Labelled, given)
    explain_model(labelled, output, model, source, given["seed"], given["threads"])


@command.command()
@options.output("Prefix of the files to write.")
@_training
@click.option("--lengths", type=options.Listed(_FLANK), default="2,6,12,32", help="To compare.")
@click.option(
    "--sides",
    type=options.Listed(options.choice(SIDES)),
    default=",".join(SIDES),
    help="To compare.",
)
@click.option("--with-facts", is_flag=True, help="Use the call's own facts too.")
@_labelled
def sweep(labelled: tuple[Path, ...], output: Path, with_facts: bool, **given: Any) -> None:
    """Compare context lengths and sides."""
    from bcaller.context.run import sweep

    training = options.build(Training, given | {"context_only": not with_facts})
    source = options.build(Labelled, given)
    sweep(labelled, output, source, training, given["lengths"], given["sides"])
