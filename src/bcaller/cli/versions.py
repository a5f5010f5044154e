from pathlib import Path

import click

from bcaller.cli import options


@click.command()
@options.output("The versions, as JSON.")
def command(output: Path) -> None:
    """Record the versions of BCaller and its libraries."""
    from bcaller.pipeline.versions import write_versions

    write_versions(output)
