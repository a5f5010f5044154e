"""The `bcaller` command: finds the tool, and turns expected errors into one line."""

import errno
import gc
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click

from bcaller import __version__
from bcaller.errors import OUT_OF_MEMORY, OUTAGE, InputError, OutageError
from bcaller.formats.io.handles import naming_lack_of_handles
from bcaller.formats.io.output import ClosedPipeError
from bcaller.stopping import stop_on_signals

# Each is `command` in the module of that name, in the order of the data flow.
TOOLS = (
    "consensus",
    "prior",
    "profile",
    "count",
    "alleles",
    "call",
    "explain",
    "evaluate",
    "context",
    "genes",
    "tumor",
    "report",
    "samplesheet",
    "index",
    "models",
    "shards",
    "gather",
    "versions",
    "simulate",
)
# What the extra `learn` adds.
LEARN_LIBRARIES = ("jax", "optax", "scipy", "xgboost")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

log = logging.getLogger("bcaller")


class _Tools(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(TOOLS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in TOOLS:
            return None
        return importlib.import_module(f"bcaller.cli.{cmd_name.replace('-', '_')}").command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        # Only the first word, which cannot be an option's value.
        if words and words[0].startswith("@"):
            listed = Path(words[0][1:]).read_bytes().splitlines()
            words = [*map(os.fsdecode, filter(None, listed)), *words[1:]]
        return name, command, words


class _Formatter(logging.Formatter):
    """The pipeline picks out warnings and errors by these prefixes."""

    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return f"bcaller: {level}{super().format(record)}"


@click.group(
    cls=_Tools,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="bcaller")
def _bcaller() -> None:
    """Call SNPs and indels from aligned reads, with priors from population data.

    If a tool's first argument is @FILE, it stands for that file's lines, one argument each.
    """


def main(argv: Sequence[str]) -> int:
    """Run one command line. Returns 0, 1 for bad data, 2 for bad usage, or as in errors.py."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with naming_lack_of_handles():
            return (
                _bcaller.main(
                    list(argv), prog_name="bcaller", standalone_mode=False, obj=("bcaller", *argv)
                )
                or 0
            )
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        return _fail(error.format_message(), 2)
    except InputError as error:
        return _fail(str(error), OUTAGE if isinstance(error, OutageError) else 1)
    except ClosedPipeError:
        return 128 + signal.SIGPIPE  # quietly, as other tools end before `head`
    except (MemoryError, OSError) as error:
        if isinstance(error, MemoryError) or error.errno == errno.ENOMEM:
            remedy = "allow more, or use fewer threads or smaller regions"
            return _fail(f"ran out of memory; {remedy}", OUT_OF_MEMORY)
        if error.errno in _NO_ROOM and not error.filename:  # outputs name themselves
            return _fail(f"a temporary file: {error.strerror}; set TMPDIR to a folder with room", 1)
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in LEARN_LIBRARIES:
            raise
        remedy = "run `pip install '.[learn]'` in BCaller's folder, or use its -learn image"
        return _fail(f"this needs {error.name}, which is not installed; {remedy}", 1)
    except click.Abort:
        return _fail("interrupted", 128 + signal.SIGINT)
    finally:
        log.removeHandler(handler)


def _fail(message: str, status: int) -> int:
    log.error("%s", " ".join(message.splitlines()))
    return status


def run(*tool: str) -> NoReturn:
    """The entry point of the executables: `main`, in a process set up for it."""
    stop_on_signals()
    # Idle BLAS threads spin, which costs CPU time that the scheduler did not grant.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage; collecting less often saves a tenth of a second.
    gc.set_threshold(200_000, 50, 1000)
    status = main([*tool, *sys.argv[1:]])
    gc.freeze()
    sys.exit(status)
