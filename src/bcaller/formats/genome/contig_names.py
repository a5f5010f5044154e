"""The names that one chromosome goes by: `chr20`, `20`, and its RefSeq and GenBank accessions."""

import re

MITOCHONDRION = "M"
_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y"]
# Without their versions. GRCh37 and GRCh38 differ only in those.
_HUMAN = {
    accession: name
    for at, name in enumerate(_CHROMOSOMES)
    for accession in (
        f"NC_{1 + at:06}",
        f"CM{663 + at:06}",
        f"NC_{60925 + at:06}",  # T2T-CHM13
        "CP086569" if name == "Y" else f"CP{68277 - at:06}",  # its Y is HG002's
    )
}
# With their lengths: the rCRS twice, T2T-CHM13's, and hg19's.
_MITOCHONDRIA = {"NC_012920": 16569, "J01415": 16569, "CP068254": 16569, "NC_001807": 16571}
# Alone, or last in a name such as gi|568815575|ref|NC_000023.11| or ENA|CM000685|CM000685.2.
_ACCESSION = re.compile(r"(?:.*\|)?(NC_\d+|[A-Z]{1,2}\d{5,6})(?:\.\d+)?\|?")


def accession(name: str) -> str:
    """The accession that a name is, without its version; empty for any other name."""
    match = _ACCESSION.fullmatch(name)
    return match[1] if match else ""


def plain_name(name: str) -> str:
    """`20`, `X` or MITOCHONDRION for any name of that chromosome. Other names only lose `chr`."""
    bare = name.removeprefix("chr")
    if bare == "MT" or accession(name) in _MITOCHONDRIA:
        return MITOCHONDRION
    return _HUMAN.get(accession(name), bare)


def may_be_twins(name: str, other: str, other_length: int) -> bool:
    """For names with one plain name. Two accessions may be of two builds, and so may two chrMs."""
    if accession(name) and accession(other):
        return False
    return _MITOCHONDRIA.get(accession(name), other_length) == other_length
