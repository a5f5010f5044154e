"""Find the INFO fields that hold a source's counts, for everyone or for one ancestry group."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_INFO = re.compile(r"##INFO=<ID=([^,]+),")
_TWINS = {"nfe": "eur", "eur": "nfe"}  # gnomAD's and 1000 Genomes' Europeans
# Words in the keys that name a whole callset, best first: gnomAD's joint files have no plain AC,
# and HGDP+1kGP has the groups of gnomAD beside its own populations.
_CALLSETS = ("joint", "genomes", "exomes", "gnomad")
# gnomAD's joint FILTERs for an allele that failed in one callset, and the other callset.
_PASSED_IN = {"EXOMES_FILTERED": "genomes", "GENOMES_FILTERED": "exomes"}


class Fields(NamedTuple):
    """INFO keys; a field that the source lacks has one that matches nothing."""

    ac: str = ";"
    an: str = ";"
    af: str = ";"


class Layout(NamedTuple):
    """Where a record's counts are."""

    group: Fields | None
    everyone: Sequence[Fields]  # best first


def declared_groups(header_lines: Sequence[str]) -> dict[str, Fields]:
    """Those with an AF, or an AC and an AN. AC_joint_nfe is `joint_nfe`, and EUR_AF is `eur`."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for key in (match[1] for line in header_lines if (match := _INFO.match(line))):
        words = re.split("[_-]", key)
        for field in {"AC", "AN", "AF"}.intersection(words):
            name = "_".join(word for word in words if word != field).lower()
            groups[name].setdefault(field.lower(), key)
    groups.pop("", None)
    return {name: Fields(**keys) for name, keys in groups.items() if "af" in keys or len(keys) > 1}


def spellings(ancestry: str) -> list[str]:
    """The names to look for, best first."""
    names = [name.strip().lower().replace("-", "_") for name in ancestry.split(",")]
    return names + [_TWINS[name] for name in names if name in _TWINS]


def layouts(groups: Mapping[str, Fields], ancestry: str) -> dict[str, Layout]:
    """By FILTER value. Records that pass have that of `PASS`."""

    def group(prefixes: Sequence[str]) -> Fields | None:
        names = (prefix + name for name in spellings(ancestry) for prefix in prefixes)
        return next((groups[name] for name in names if name in groups), None)

    everyone = [Fields("AC", "AN", "AF"), *(groups[name] for name in _CALLSETS if name in groups)]
    found = {"PASS": Layout(group(["", *(f"{name}_" for name in _CALLSETS)]), everyone)}
    for failure, callset in _PASSED_IN.items():
        if callset in groups:
            found[failure] = Layout(group([f"{callset}_"]), [groups[callset]])
    return found


def on_offer(groups: Mapping[str, Fields]) -> set[str]:
    """The groups' names as `--ancestry` takes them."""
    callset = f"^({'|'.join(_CALLSETS)})(_|$)"
    return {re.sub(callset, "", name) for name in groups} - {""}
