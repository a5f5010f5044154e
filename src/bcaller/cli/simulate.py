"""bcaller simulate"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bcaller.cli import options
from bcaller.simulate.options import DAMAGE, LIMITS, PCR_ERROR, UMI_KINDS, SimulationOptions


def _number(name: str, meaning: str) -> Callable[[Any], Any]:
    default = getattr(SimulationOptions, name)
    kind: Any = click.IntRange if isinstance(default, int) else click.FloatRange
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
@_number("depth", "Mean depth of each donor's reads; with UMIs, in molecules.")
@_number("read_length", "Bases in each read of a pair.")
@_number("fragment_length", "Mean length of the sequenced fragments.")
@click.option(
    "--umi",
    type=options.choice(UMI_KINDS),
    default="none",
    help="Read each molecule several times, tagged in RX: one strand of it, or both.",
)
@_number("umi_length", "Bases in a UMI. A duplex molecule has two.")
@_number("family_size", "Mean read pairs from each strand that is read.")
@_number("both_strands", "Share of duplex molecules of which both strands are read.")
@_number("damage", f"Errors a base that all a strand's reads share; with UMIs, {DAMAGE:g}.")
@_number("pcr_error", f"Errors a base that only a pair's mates share; with UMIs, {PCR_ERROR:g}.")
@_number("umi_error", "Errors a base in reading a UMI.")
@_number("spikes", "Variants to put in a fraction of each donor's molecules.")
@click.option(
    "--spike-fraction",
    "spike_fractions",
    type=click.FloatRange(0, 1, min_open=True),
    multiple=True,
    default=SimulationOptions.spike_fractions,
    help="That fraction. If it is repeated, the spikes take each in turn.",
)
@click.option(
    "--spike-class",
    "spike_classes",
    multiple=True,
    help="Draw the spikes from this class of tumour. If it is repeated, donors take each in turn.",
)
@_number("patients", "Write a MAF with this many patients for each class of tumour.")
@_number("mutations", "Mean mutations in each of them.")
@click.option(
    "--spectra",
    type=options.INPUT_FILE,
    help="Take the classes from this table of spectra.  "
    "[default: ageing, apobec, mismatch_repair, smoking, uv]",
)
@options.threads
@click.pass_context
def command(context: click.Context, /, output: Path, **settings: Any) -> None:
    """Make a reference, a population panel, and donors' reads with their truth."""
    unused: dict[str, str] = {}
    if settings["fasta"]:
        unused |= dict.fromkeys(
            ["contigs", "length"], "is for a made reference; with -f, choose by -r"
        )
    if settings["umi"] == "none":
        unused |= dict.fromkeys(["umi_length", "family_size", "umi_error"], "needs --umi")
    if settings["umi"] != "duplex":
        unused["both_strands"] = "needs --umi duplex"
    if not settings["spikes"]:
        unused |= dict.fromkeys(["spike_fractions", "spike_classes"], "needs --spikes")
    if not settings["patients"]:
        unused["mutations"] = "needs --patients"
    if not settings["patients"] and not settings["spike_classes"]:
        unused["spectra"] = "needs --patients or --spike-class"
    for option in context.command.params:
        name = str(option.name)
        if name in unused and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[0]} {unused[name]}")

    from bcaller.simulate.dataset import simulate

    simulate(output, SimulationOptions(**settings))
