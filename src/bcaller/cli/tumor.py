from pathlib import Path
from typing import Any

import click

from bcaller.cli import options, sample_options
from bcaller.cli.tumor_spectra import COMMANDS
from bcaller.tumor.reads.options import Classifying, Training

_prefix = options.output("Prefix of the files to write.")
_RATE = click.FloatRange(0, 1)


@click.group(commands=list(COMMANDS))
def command() -> None:
    """Tumour type, from single reads or a sample's mutations. A research tool."""


@command.command()
@options.fasta
@_prefix
@click.option(
    "--population", type=options.INPUT_FILE, multiple=True, help="VCF of common variants."
)
@sample_options.prior
@click.option(
    "--error-rate",
    type=click.FloatRange(0, 0.1),
    default=Training.error_rate,
    help="Of bases good enough not to be masked.",
)
@click.option(
    "--patient-share",
    type=_RATE,
    default=Training.patient_share,
    help="The most of a class's mutations that one patient gives.",
)
@click.option(
    "--normal-recall",
    type=click.FloatRange(0, 0.999),
    default=Training.normal_recall,
    help="The least share of normal reads to be called normal.",
)
@click.option("--noncoding", is_flag=True, help="Keep the MAFs' non-coding rows too.")
@click.option("--epochs", type=click.IntRange(1), default=Training.epochs, help="Passes to make.")
@options.seed
@options.threads
@click.argument("mafs", type=options.INPUT_FILE, nargs=-1, required=True)
def train_reads(mafs: tuple[Path, ...], output: Path, **given: Any) -> None:
    """Train a network on reads made from MAFs, one for each class, and find its patterns."""
    from bcaller.tumor.reads.train import train_reads

    train_reads(mafs, output, options.build(Training, given))


@command.command()
@options.fasta
@_prefix
@click.option("--model", type=options.INPUT_FILE, required=True, help="From `train-reads`.")
@sample_options.prior
@click.option("--germline", type=options.INPUT_FILE, help="VCF of the sample's own germline calls.")
@click.option(
    "--min-base-quality",
    type=click.IntRange(0, 93),
    default=Classifying.min_base_quality,
    help="Bases below this count as the reference.",
)
@click.option(
    "--min-mapping-quality",
    type=click.IntRange(0, 255),
    default=Classifying.min_mapping_quality,
    help="Drop reads below this.",
)
@click.option("--fraction", type=_RATE, default=1.0, help="Keep this share of the read pairs.")
@options.sample
@options.region
@options.bed
@options.seed
@options.threads
@click.argument("reads", type=options.FILE_OR_URL)
def classify(reads: Path, output: Path, **given: Any) -> None:
    """Give each read of a BAM or CRAM a class. With -r or -R, those that start there."""
    from bcaller.tumor.reads.classify import classify_reads

    classify_reads(reads, output, options.build(Classifying, given))


@command.command()
@_prefix
@click.argument("parts", type=options.INPUT_FILE, nargs=-1, required=True)
def merge(parts: tuple[Path, ...], output: Path) -> None:
    """Join the .reads.parquet files of `classify` on separate regions, in the order given."""
    from bcaller.tumor.reads.results import merge_results

    merge_results(parts, output)
