from pathlib import Path

import click

from bcaller.cli import options


@click.command()
@options.fasta
@options.output("The joined VCF (.vcf.gz).")
@click.argument("parts", type=options.INPUT_FILE, nargs=-1, required=True)
def command(fasta: Path, output: Path, parts: tuple[Path, ...]) -> None:
    """Join the VCFs of shards in reference order.

    PARTS come in any order. They have one header and do not overlap.
    """
    from bcaller.formats.reference import Reference
    from bcaller.pipeline.gather import gather

    gather(parts, Reference(fasta), output)
