"""The commands of `bcaller tumor` that work on whole samples."""

from pathlib import Path

import click

from bcaller.cli import options

_tables = click.argument("tables", type=options.INPUT_FILE, nargs=-1, required=True)


@click.command()
@options.fasta
@options.output("Table to write: a row for each sample or patient.")
@click.option("--plot", type=click.Path(path_type=Path), help="PNG to write too.")
@click.option("--sample", help="The tumour, if a VCF has several samples; otherwise its name.")
@click.option("--normal", help="A VCF's matched normal, if its header does not say.")
@click.argument("mutations", type=options.INPUT_FILE, nargs=-1, required=True)
def spectrum(
    mutations: tuple[Path, ...],
    fasta: Path,
    output: Path,
    plot: Path | None,
    sample: str | None,
    normal: str | None,
) -> None:
    """Count the mutations of VCFs or MAFs in 96 substitution and 83 indel channels."""
    from bcaller.tumor.spectra.count import write_spectra

    write_spectra(mutations, fasta, output, plot, sample, normal)


@click.command()
@options.output("Model to write, as JSON.")
@click.option("--no-indels", is_flag=True, help="Use the 96 substitution channels alone.")
@options.seed
@options.threads
@_tables
def train_spectra(
    tables: tuple[Path, ...], output: Path, no_indels: bool, seed: int, threads: int
) -> None:
    """Learn tumour classes from tables with sample, class and a column for each channel."""
    from bcaller.devices import limit_threads

    limit_threads(threads)
    from bcaller.tumor.spectra.run import train_spectra

    train_spectra(tables, output, indels=not no_indels, seed=seed, threads=threads)


@click.command()
@options.output("Table to write: a row for each sample.")
@click.option("--model", type=options.INPUT_FILE, required=True, help="From `train-spectra`.")
@_tables
def predict_spectra(tables: tuple[Path, ...], output: Path, model: Path) -> None:
    """Give each sample its likeliest classes, and a probability for every class."""
    from bcaller.tumor.spectra.run import predict_spectra

    predict_spectra(tables, model, output)


COMMANDS = (spectrum, train_spectra, predict_spectra)
