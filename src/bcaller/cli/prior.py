"""`bcaller prior`."""

from pathlib import Path

import click

from bcaller.cli import options
from bcaller.prior import DEFAULT_WINDOW


@click.command("prior", short_help="Build a prior from population VCFs, or merge priors.")
@options.fasta
@options.output("The prior to write (HDF5).")
@click.option(
    "--window",
    type=click.IntRange(1, 2**31 - 1),
    help=f"Bases to a mutation-rate window.  [default: {DEFAULT_WINDOW}, or the merged priors']",
)
@options.region
@options.bed
@options.threads
@click.argument("population", nargs=-1, required=True, type=options.INPUT_FILE)
def command(
    fasta: Path,
    output: Path,
    window: int | None,
    regions: tuple[str, ...],
    bed: Path | None,
    threads: int,
    population: tuple[Path, ...],
) -> None:
    """Build a prior from POPULATION files: VCFs or BCFs, or priors to merge."""
    from bcaller.prior.build import PriorOptions, build_prior

    build_prior(fasta, population, output, PriorOptions(window, regions, bed, threads))
