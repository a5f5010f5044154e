"""The headers of grouped reads and of consensus reads."""

import re

import pysam

from bcaller import __version__
from bcaller.consensus.encode import READ_GROUP_ID
from bcaller.consensus.source import GROUPED_ORDER, Source
from bcaller.errors import InputError

MAX_PREFIX = 100
_NOT_IN_NAMES = re.compile(r"[^!-?A-~]")  # SAM specification, section 1.4


def _header(
    source: Source, order: str, kinds: tuple[str, ...], *more: str
) -> pysam.AlignmentHeader:
    kept = [line for line in str(source.reads.header).splitlines() if line.startswith(kinds)]
    earlier = source.reads.fields.get("PG", []) if "@PG" in kinds else []
    programs = [line["ID"] for line in earlier if line.get("ID")]
    name = "bcaller"
    while name in programs:
        name += "+"
    previous = f"\tPP:{programs[-1]}" if programs else ""
    program = f"@PG\tID:{name}\tPN:bcaller\tVN:{__version__}{previous}"
    lines = [f"@HD\tVN:1.6\t{order}", *kept, *more, program]
    return pysam.AlignmentHeader.from_text("".join(f"{line}\n" for line in lines))


def grouped_header(source: Source) -> pysam.AlignmentHeader:
    return _header(
        source, f"SO:unsorted\tGO:query\tSS:{GROUPED_ORDER}", ("@SQ", "@RG", "@PG", "@CO")
    )


def consensus_header(source: Source, unmapped: bool) -> pysam.AlignmentHeader:
    fields = {"ID": READ_GROUP_ID, "SM": source.sample}
    for key in ("LB", "PL"):
        values = {group[key] for group in source.read_groups if key in group}
        if len(values) == 1:
            fields[key] = values.pop()
    group = "\t".join(["@RG", *(f"{key}:{value}" for key, value in fields.items())])
    if unmapped:
        return _header(source, "SO:unsorted\tGO:query", (), group)
    return _header(source, "SO:coordinate", ("@SQ", "@PG"), group)


def name_prefix(source: Source, given: str | None) -> str:
    """As in fgbio, the default is the libraries' names, or else the read groups'."""
    if given is None:
        names = sorted({group.get("LB", group["ID"]) for group in source.read_groups})
        return _NOT_IN_NAMES.sub("_", "|".join(names) or source.sample)[:MAX_PREFIX]
    if len(given) > MAX_PREFIX or _NOT_IN_NAMES.search(given):
        raise InputError(
            f"--prefix {given}",
            "cannot begin a read name",
            f"use up to {MAX_PREFIX} ASCII characters, with no space or @",
        )
    return given
