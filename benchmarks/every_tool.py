"""Every tool's CPU time and memory beside its peer, on a small input and one ten times larger.

Name any cases of every_tool_cases.py to run only those. A peer that is not on PATH is left out.
"""

import contextlib
import io
import logging
import multiprocessing
import os
import shutil
import sys
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

from harness import BCALLER, print_table, run, scratch, shared

HEADER = ("job", "input", "CPU s", "as a library", "MB", "peer", "its CPU s", "its MB", "ratio")


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """In a new process, since a child's peak memory starts from its parent's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def case_names() -> list[str]:
    from every_tool_cases import CASES

    return list(CASES)


def prepare(name: str) -> list[dict[str, Any]]:
    """Build a case's inputs, small then large."""
    from every_tool_cases import CASES

    return [CASES[name](scale)._asdict() for scale in (1, 10)]


def in_warm_process(commands: list[list[object]]) -> list[float]:
    """CPU seconds of each, after a first run has imported and compiled what they need."""
    from bcaller.cli.main import main

    logging.disable(logging.WARNING)
    seconds = []
    for words in (commands[0], *commands):
        began = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            if main([*map(str, words)]):
                raise RuntimeError(f"{words} failed")
        seconds.append(time.process_time() - began)
    return seconds[1:]


def measure(name: str) -> list[str]:
    sizes = apart(prepare, name)
    program = sizes[0]["program"]
    warm = [] if program else apart(in_warm_process, [each["words"] for each in sizes])
    ours = [run(program or BCALLER, *each["words"]) for each in sizes]
    peers = [each["peer"] for each in sizes]
    theirs = [run(*words) for _, needs, words in filter(None, peers) if shutil.which(needs)]
    return [
        sizes[0]["job"],
        " / ".join(f"{each['amount']:,}" for each in sizes) + f" {sizes[0]['unit']}",
        both([cost.cpu for cost in ours]),
        both(warm),
        both([round(cost.megabytes) for cost in ours]),
        peers[0][0] if theirs else "",
        both([cost.cpu for cost in theirs]),
        both([round(cost.megabytes) for cost in theirs]),
        both([peer.cpu / own.cpu for peer, own in zip(theirs, ours, strict=False)]),
    ]


def both(values: list[float]) -> str:
    return " / ".join(f"{each:.{(each < 10) + (each < 1)}f}" for each in values)


if __name__ == "__main__":
    shared()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the executables do
    with TemporaryDirectory(dir=scratch("every_tool")) as folder, contextlib.chdir(folder):
        names = sys.argv[1:] or apart(case_names)
        print_table("Small / large, on one thread", HEADER, map(measure, names))
