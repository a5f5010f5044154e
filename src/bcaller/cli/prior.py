"""`bcaller prior`."""

from pathlib import Path
from typing import Any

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
@click.option("--haplotypes", is_flag=True, help="Keep the phased genotypes, as a reference panel.")
@click.option(
    "--genetic-map",
    "genetic_maps",
    type=options.INPUT_FILE,
    multiple=True,
    help="Genetic map for the haplotypes. May be repeated.  [default: 1 cM a Mb]",
)
@click.option(
    "--genes",
    type=options.INPUT_FILE,
    help="GFF3, GTF or BED; coding bases get rates of their own.",
)
@click.option(
    "--ancestry",
    metavar="GROUP",
    help="Use this group's counts, as in AF_nfe or EUR_AF. Separate other spellings by commas.",
)
@click.option("--learn", is_flag=True, help="Learn window rates from sequence and annotation.")
@click.option(
    "--track",
    "tracks",
    type=options.INPUT_FILE,
    multiple=True,
    help="A BED for --learn to use as a feature. May be repeated.",
)
@options.region
@options.bed
@options.threads
@click.argument("population", nargs=-1, required=True, type=options.INPUT_FILE)
def command(fasta: Path, output: Path, population: tuple[Path, ...], **settings: Any) -> None:
    """Build a prior from POPULATION files: VCFs or BCFs, or priors to merge."""
    from bcaller.prior.build import PriorOptions, build_prior

    build_prior(fasta, population, output, PriorOptions(**settings))
