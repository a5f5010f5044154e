from pathlib import Path
from typing import Any

import click

from bcaller.cli import options, sample_options


@click.command()
@options.fasta
@options.output("Evidence to write, as Parquet.")
@sample_options.prior
@sample_options.profile
@sample_options.model
@sample_options.copies
@sample_options.alleles
@options.region
@options.bed
@click.option(
    "--targets", type=options.INPUT_FILE, help="BED to take the mean depth over, if not all of -R."
)
@sample_options.reads
@options.threads
@click.argument("reads", type=options.FILE_OR_URL, nargs=-1, required=True)
def command(reads: tuple[Path, ...], **given: Any) -> None:
    """Gather the evidence for SNPs and indels from one sample's BAMs or CRAMs."""
    from bcaller.count.run import Job, count_reads

    count_reads(reads, Job(**given))
