"""A BAM's or CRAM's header, as leniently as samtools reads it."""

import re

import pysam
from pysam.libcutils import set_encoding_error_handler

from bcaller.errors import InputError
from bcaller.formats.io.remote import Location

_FIELD = re.compile(r"([A-Za-z][A-Za-z\d]):(.*)")
_ESCAPED_BYTE = re.compile(r"\\x[89a-f][\da-f]")
_REMEDY = "repair it with `samtools reheader`"

# Descriptions and command lines come in any encoding.
set_encoding_error_handler("backslashreplace")


def tidy_header(path: Location, header: pysam.AlignmentHeader) -> pysam.AlignmentHeader:
    """The header less what pysam cannot parse. One that would mislead is refused."""
    lines: dict[str, list[str]] = {kind: [] for kind in ("@HD", "@SQ", "@RG", "@PG", "@CO")}
    for line in filter(None, (each.strip(" \t\r\0") for each in str(header).split("\n"))):
        kind = line[:3]
        if not re.fullmatch("@[A-Za-z]{2}", kind):
            raise InputError(path, f"has a malformed header ({line[:40]!r})", _REMEDY)
        if kind in lines:
            cells = [line[4:]] if kind == "@CO" else _fields(line)
            lines[kind] += ["\t".join([kind, *cells])] * (any(cells) or kind == "@RG")
    del lines["@HD"][1:]
    try:
        text = "".join(f"{line}\n" for kind in lines.values() for line in kind)
        tidy = pysam.AlignmentHeader.from_text(text)
        groups = tidy.to_dict().get("RG", [])
    except (AssertionError, ValueError, KeyError) as error:  # as pysam reports a bad line
        raise InputError(path, f"has a malformed header ({str(error)[:100]})", _REMEDY) from error
    if not lines["@SQ"]:
        raise InputError(path, "has no aligned reads", "align them to the reference")
    # Records number their contigs by BAM's binary list, which the text only repeats.
    if (tidy.references, tidy.lengths) != (header.references, header.lengths):
        raise InputError(path, "has @SQ lines that differ from its list of contigs", _REMEDY)
    if not all(group.get("ID") for group in groups):
        raise InputError(path, "has an @RG line with no ID", _REMEDY)
    if any(_ESCAPED_BYTE.search(group["ID"]) for group in groups):  # no read would have that ID
        raise InputError(
            path, "has an @RG ID that is not UTF-8", "rename it with `samtools addreplacerg`"
        )
    return tidy


def _fields(line: str) -> list[str]:
    """The first TAG:VALUE of each tag: a command line may hold a whole @RG line, tabs and all."""
    fields: dict[str, str] = {}
    for cell in line.split("\t")[1:]:
        if field := _FIELD.fullmatch(cell):
            fields.setdefault(field[1], cell)
    return list(fields.values())
