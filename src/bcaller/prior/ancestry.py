"""Find the INFO fields that hold one ancestry group's counts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_FIELD = re.compile(r"##INFO=<ID=((A[CNF])_([^,]+)|([^,]+)_(A[CNF])),")
_TWINS = {"nfe": "eur", "eur": "nfe"}  # gnomAD's and 1000 Genomes' Europeans


class Fields(NamedTuple):
    """INFO keys; a field that the source lacks has one that matches nothing."""

    ac: str = ";"
    an: str = ";"
    af: str = ";"


def declared_groups(header_lines: Sequence[str]) -> dict[str, Fields]:
    """The groups, in lower case, that have an AF, or an AC and an AN."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for line in header_lines:
        if match := _FIELD.match(line):
            groups[(match[3] or match[4]).lower()][(match[2] or match[5]).lower()] = match[1]
    return {name: Fields(**keys) for name, keys in groups.items() if "af" in keys or len(keys) > 1}


def spellings(ancestry: str) -> list[str]:
    """The names to look for, best first."""
    names = [name.strip().lower() for name in ancestry.split(",")]
    return names + [_TWINS[name] for name in names if name in _TWINS]
