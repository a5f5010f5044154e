from pathlib import Path
from typing import Any

import click

from bcaller.cli import options, sample_options


@click.command()
@options.fasta
@options.output("VCF to write, named .vcf.gz.")
@sample_options.prior
@sample_options.model
@sample_options.min_probability
@options.region
@options.bed
@sample_options.ploidy
@options.threads
@click.argument("counts", type=options.INPUT_FILE, nargs=-1, required=True)
def command(counts: tuple[Path, ...], **given: Any) -> None:
    """List the alleles that any sample of a cohort may have, for `count --alleles`."""
    from bcaller.call.run import CallJob, list_alleles

    list_alleles(counts, CallJob(**given))
