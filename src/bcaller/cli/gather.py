from pathlib import Path

import click

from bcaller.cli import options


@click.command()
@options.fasta
@options.output("The joined VCF (.vcf.gz) or BED (.bed).")
@click.argument("parts", type=options.INPUT_FILE, nargs=-1, required=True)
def command(fasta: Path, output: Path, parts: tuple[Path, ...]) -> None:
    """Join the VCFs or BEDs of shards in reference order.

    PARTS come in any order. They do not overlap, and VCFs have one header.
    """
    from bcaller.formats.genome.reference import Reference
    from bcaller.pipeline.gather import gather
    from bcaller.pipeline.gather_beds import gather_beds

    join = gather_beds if output.suffix == ".bed" else gather
    join(parts, Reference(fasta), output)
