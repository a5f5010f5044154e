from pathlib import Path
from typing import Any

import click

from bcaller.cli import options, sample_options


@click.command()
@options.fasta
@options.output("Profile to write, as JSON.")
@sample_options.model
@sample_options.copies
@options.region
@options.bed
@sample_options.reads
@click.option("--whole-genome", is_flag=True, help="Refuse reads on contigs that the FASTA lacks.")
@options.threads
@click.argument("reads", type=options.FILE_OR_URL, nargs=-1, required=True)
def command(reads: tuple[Path, ...], whole_genome: bool, **given: Any) -> None:
    """Measure a sample's depth and error rates, for its shards to share.

    Give a panel's or an exome's targets with -R. They guide it to the reads.
    """
    from bcaller.count.run import Job, profile_reads

    profile_reads(reads, Job(**given), whole_genome)
