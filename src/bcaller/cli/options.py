"""Options that several tools share, each defined once. Imports nothing heavy, so help is quick."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click


class _FileOrUrl(click.ParamType):  # type: ignore[type-arg]
    name = "file|url"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from bcaller.formats.io.remote import Url, is_url

        return Url(value) if is_url(value) else INPUT_FILE.convert(value, param, ctx)


class Listed(click.ParamType):  # type: ignore[type-arg]
    """Values with commas between."""

    name = "a,b"

    def __init__(self, each: Any) -> None:
        self._each = click.types.convert_type(each)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        words = [word.strip() for word in value.split(",") if word.strip()]
        if not words:
            self.fail("give at least one value", param, ctx)
        return tuple(self._each.convert(word, param, ctx) for word in words)


def choice(words: tuple[str, ...]) -> Any:
    return click.Choice(words, case_sensitive=False)


Decorator = Callable[[Any], Any]
FILE_OR_URL = _FileOrUrl()
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

fasta = click.option(
    "-f", "--fasta", type=INPUT_FILE, required=True, help="Reference FASTA, plain or bgzip."
)
region = click.option(
    "-r",
    "--region",
    "regions",
    multiple=True,
    help="Only this contig or contig:start-end (1-based, inclusive). May be repeated.",
)
bed = click.option("-R", "--regions-file", "bed", type=INPUT_FILE, help="Only this BED's regions.")
sample = click.option("--sample", help="Which sample, if the file has several; otherwise its name.")
seed = click.option("--seed", type=click.IntRange(0), default=0, help="Of the random choices.")
threads = click.option("--threads", type=click.IntRange(1), default=1, help="Cores to use.")


def output(what: str) -> Decorator:
    return click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help=what)


def optional_fasta(why: str) -> Decorator:
    return click.option("-f", "--fasta", type=INPUT_FILE, help=f"Reference FASTA. {why}")


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def build(settings: Any, given: dict[str, Any]) -> Any:
    """An instance of a dataclass, from the options that share its fields' names."""
    return settings(
        **{
            each.name: given[each.name]
            for each in fields(settings)
            if given.get(each.name) is not None
        }
    )
