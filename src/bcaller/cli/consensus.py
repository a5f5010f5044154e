from pathlib import Path
from typing import Any

import click

from bcaller.cli import options
from bcaller.consensus.options import STRATEGIES, Calling, Grouping

_PHRED = click.IntRange(0, 93)


class _Limits(options.Listed):
    """One to three numbers: for both strands, the better one and the weaker one."""

    name = "n[,n[,n]]"

    def __init__(self, each: Any, falling: bool) -> None:
        super().__init__(each)
        self._falling = falling

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        numbers = super().convert(value.replace(" ", ","), param, ctx)
        if len(numbers) > 3:
            self.fail("give one to three numbers, with commas between", param, ctx)
        if self._falling and list(numbers) != sorted(numbers, reverse=True):
            self.fail("give the largest first: both strands, the better, the weaker", param, ctx)
        return numbers


def _ascii(size: int, what: str) -> Any:
    def check(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
        if value is not None and not (len(value) == size and value.isascii()):
            raise click.BadParameter(f"give {what}")
        return value

    return check


def _setting(name: str, kind: Any, text: str, **more: Any) -> options.Decorator:
    """An option whose default is that of the library's field of the same name."""
    field = name.removeprefix("--").replace("-", "_")
    default = getattr(Calling if hasattr(Calling, field) else Grouping, field)
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
    return click.option(name, type=kind, default=shown, help=text, **more)


_COUNTS, _RATES = _Limits(click.IntRange(0), True), _Limits(click.FloatRange(0, 1), False)
_metrics = click.option(
    "--metrics", type=click.Path(path_type=Path), help="JSON to write: family sizes, reads' fates."
)
_grouping = options.together(
    options.output("BAM to write."),
    _metrics,
    options.optional_fasta("Needed for a CRAM, and for -r and -R."),
    click.option(
        "--strategy",
        type=options.choice(STRATEGIES),
        help="How UMIs are joined; paired is for duplex.  [default: adjacency]",
    ),
    _setting("--edits", click.IntRange(0, 8), "Mismatches allowed between UMIs."),
    _setting("--umi-tag", str, "The tag that holds the UMI.", callback=_ascii(2, "two letters")),
    _setting(
        "--umi-separator",
        str,
        "Take the UMI from the read name instead, after the last of this character.",
        callback=_ascii(1, "one character"),
    ),
    _setting("--min-mapping-quality", click.IntRange(0, 255), "Drop pairs with a read below this."),
    options.sample,
    options.region,
    options.bed,
    _setting("--compression", click.IntRange(0, 12), "Level of the output's compression."),
    options.threads,
    click.argument("reads", type=options.FILE_OR_URL),
)


@click.group()
def command() -> None:
    """Group reads by their UMIs, and call each molecule's consensus."""


@command.command()
@_grouping
def group(reads: Path, output: Path, metrics: Path | None, **given: Any) -> None:
    """Tag the reads of each molecule with MI. READS is a BAM in any order, or a sorted CRAM."""
    from bcaller.consensus.run import group_reads

    group_reads(reads, output, Grouping(**given), metrics)


@command.command()
@_grouping
@_setting("--min-reads", _COUNTS, "Reads a consensus needs. Duplex: in all, better, weaker strand.")
@click.option("--unmapped", is_flag=True, help="Write unaligned reads, as fgbio does.")
@click.option("--overlap/--no-overlap", default=True, help="Reconcile overlapping mates first.")
@_setting("--quality-shift", _PHRED, "Subtract this from the input's base qualities.")
@_setting("--quality-cap", _PHRED, "Then hold them to this.")
@_setting("--min-input-quality", _PHRED, "Then ignore bases below this.")
@_setting("--error-pre-umi", _PHRED, "Phred-scaled rate of errors before UMIs are attached.")
@_setting("--error-post-umi", _PHRED, "The same after it, but before sequencing.")
@_setting("--min-quality", _PHRED, "Mask consensus bases below this to N.")
@_setting("--min-depth", _COUNTS, "Mask bases, and drop reads, with fewer reads behind them.")
@_setting("--max-base-error-rate", _RATES, "Mask bases where more of the reads disagree.")
@_setting("--max-read-error-rate", _RATES, "Drop reads where more of the bases disagree.")
@_setting("--max-no-calls", click.FloatRange(0), "Drop reads with more N: a share if under 1.")
@_setting("--min-mean-quality", click.FloatRange(0), "Drop reads of lower mean quality.")
@click.option("--require-strand-agreement", is_flag=True, help="Mask bases where strands differ.")
@click.option("--per-base-tags/--no-per-base-tags", default=True, help="Depths and errors by base.")
@click.option("--prefix", help="Of read names.  [default: the library]")
@click.option(
    "--part",
    type=options.choice(("near", "distant")),
    help="For `merge`: the molecules that end in -r or -R, or the pairs that lie far apart.",
)
def call(reads: Path, output: Path, metrics: Path | None, **given: Any) -> None:
    """Write a consensus of each molecule, aligned, sorted and indexed.

    Reads with MI tags are taken as grouped, unless --strategy is given. Others are grouped in the
    same pass.
    """
    from bcaller.consensus.run import call_consensus

    if given["min_reads"][0] < 1:
        raise click.BadParameter("the first number must be 1 or more", param_hint="--min-reads")
    grouping, calling = options.build(Grouping, given), options.build(Calling, given)
    call_consensus(reads, output, grouping, calling, metrics)


@command.command()
@options.output("BAM to write.")
@_metrics
@options.threads
@click.argument("parts", type=options.INPUT_FILE, nargs=-1, required=True)
def merge(parts: tuple[Path, ...], output: Path, metrics: Path | None, threads: int) -> None:
    """Join the BAMs and the metrics (.json) of `call --part`."""
    from bcaller.consensus.run import merge_parts

    merge_parts(parts, output, metrics, threads)
