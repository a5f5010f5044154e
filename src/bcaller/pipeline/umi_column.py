"""The samplesheet's `umi` cell: whether to make consensus reads, and where the UMI is."""

import re
from dataclasses import dataclass

from bcaller.errors import InputError

_OFF = ("no", "n", "false", "f", "off", "0")
_ON = ("yes", "y", "true", "t", "on", "1")
_DUPLEX = {"single": False, "simplex": False, "duplex": True, "paired": True}
_WORD = re.compile(r"name[:=][!-~]\w*|[^\s,;+]+", re.IGNORECASE)
_IN_NAME = re.compile(r"name[:=]([\W_])", re.IGNORECASE | re.ASCII)
_IN_TAG = re.compile(r"(tag[:=])?([a-z][a-z\d])", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Umi:
    duplex: bool
    tag: str | None
    separator: str | None  # if there is no tag: the UMI follows the last of these in a read's name


def read_umi(cell: str, source: str) -> Umi | None:
    """None if the cell turns consensus off."""
    if cell.lower() in _OFF:
        return None
    refusal = InputError(
        source,
        f"umi {cell} is not understood",
        "write no, single or duplex; if the UMI is not in RX, add its tag or, as in name:_, "
        "what comes before it in the read's name",
    )
    words = _WORD.findall(cell)
    kinds: set[bool] = set()
    places: set[tuple[str | None, str | None]] = set()
    for word in words:
        if word.lower() in _ON:
            continue
        if word.lower() in _DUPLEX:
            kinds.add(_DUPLEX[word.lower()])
        elif in_name := _IN_NAME.fullmatch(word):
            places.add((None, in_name[1]))
        elif (in_tag := _IN_TAG.fullmatch(word)) and word.lower() not in _OFF:
            places.add((in_tag[2] if in_tag[1] else in_tag[2].upper(), None))
        else:
            raise refusal
    if not words or len(kinds) > 1 or len(places) > 1:
        raise refusal
    return Umi(True in kinds, *(places.pop() if places else ("RX", None)))
