import json
from pathlib import Path

import click

from bcaller.cli import options, sample_options
from bcaller.formats.io.output import staged
from bcaller.models.catalogue import OPTIONS, choose


@click.command()
@sample_options.model
@sample_options.copies
@click.option(
    "--with",
    "given",
    type=options.choice(tuple(OPTIONS)),
    multiple=True,
    help="Something that a run would ask of the model. May be repeated.",
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="JSON to write the list to.")
def command(model: str, ploidy: int, given: tuple[str, ...], output: Path | None) -> None:
    """List what a model takes, or refuse options as `call` would."""
    taken = sorted(choose(model, ploidy, given).options)
    if output is None:
        click.echo("\n".join(taken))
        return
    with staged(output) as partial:
        partial.write_text(json.dumps(taken) + "\n")
