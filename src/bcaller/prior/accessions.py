"""Contigs that a source names by RefSeq accession, as dbSNP does."""

import re

from bcaller.formats.reference import Reference

_HUMAN = {f"NC_{at:06}": str(name) for at, name in enumerate([*range(1, 23), "X", "Y"], 1)}
_HUMAN_MITOCHONDRION, _ITS_LENGTH = "NC_012920", 16569  # hg19's chrM is another sequence
_ACCESSION = re.compile(r"(NC_\d+)(\.\d+)?")


def plain_name(name: str, length: int | None, reference: Reference) -> str:
    """A human chromosome by its number, any other by its length; or else the name as it is."""
    match = _ACCESSION.fullmatch(name)
    if not match or reference.find(name) is not None:
        return name
    if match[1] in _HUMAN and reference.find(_HUMAN[match[1]]) is not None:
        return _HUMAN[match[1]]
    if match[1] == _HUMAN_MITOCHONDRION:
        length = _ITS_LENGTH
    if length and reference.lengths.count(length) == 1:
        return reference.names[reference.lengths.index(length)]
    return name
