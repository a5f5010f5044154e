"""bcaller simulate"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bcaller.cli import options
from bcaller.simulate.options import LIMITS, SimulationOptions


def _number(name: str, meaning: str) -> Callable[[Any], Any]:
    default = getattr(SimulationOptions, name)
    kind = click.FloatRange if isinstance(default, float) else click.IntRange
    flag = f"--{name.replace('_', '-')}"
    return click.option(flag, type=kind(*LIMITS[name]), default=default, help=meaning)


@click.command("simulate")
@options.output("Folder to write to.")
@_number("seed", "The same seed and options give the same bytes.")
@click.option(
    "-f", "--fasta", type=options.INPUT_FILE, help="Use this reference instead of making one."
)
@options.region
@_number("contigs", "Contigs of the made reference.")
@_number("length", "Bases in each of them.")
@_number("panel_size", "People in the population panel.")
@_number("samples", "Donors to sequence. They are not in the panel.")
@_number("depth", "Mean depth of each donor's reads.")
@_number("read_length", "Bases in each read of a pair.")
@_number("fragment_length", "Mean length of the sequenced fragments.")
@options.threads
@click.pass_context
def command(context: click.Context, /, output: Path, **settings: Any) -> None:
    """Make a reference, a population panel, and donors' reads with their truth."""
    for name in ("contigs", "length"):
        if settings["fasta"] and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} is for a made reference; with -f, choose by -r")

    from bcaller.simulate.dataset import simulate

    simulate(output, SimulationOptions(**settings))
