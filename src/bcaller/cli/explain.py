from pathlib import Path
from typing import Any

import click

from bcaller.cli import options, sample_options


@click.command()
@options.fasta
@sample_options.prior
@sample_options.model
@sample_options.normal
@sample_options.min_probability
@sample_options.ploidy
@sample_options.profile
@sample_options.reads
@click.option("--reads-shown", type=click.IntRange(0), default=100, help="The most reads to list.")
@options.threads
@click.argument("position", metavar="CONTIG:POSITION")
@click.argument("reads", type=options.FILE_OR_URL, metavar="READS|COUNTS")
def command(position: str, reads: Path, reads_shown: int, **given: Any) -> None:
    """Show why a position was called as it was, or not at all."""
    from bcaller.call.explain import explain
    from bcaller.call.run import CallJob

    click.echo(explain(position, reads, CallJob(output=Path(), **given), reads_shown))
