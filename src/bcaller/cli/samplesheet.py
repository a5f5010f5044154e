from pathlib import Path

import click

from bcaller.cli import options


@click.command()
@options.output("The samples, as JSON.")
@click.argument("sheet", type=options.INPUT_FILE)
def command(output: Path, sheet: Path) -> None:
    """Check the pipeline's samplesheet.

    SHEET has the columns sample and reads, and may have sex, umi, truth and confident.
    """
    from bcaller.pipeline.samplesheet import write_samples

    write_samples(sheet, output)
