"""A caller's own INFO and FORMAT fields, as numbers about the allele in question."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.genotypes import has_flag
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.native.jit import Array

SCORE = "PWRONG"
# What a comparison with the truth adds, which gives the label away; and positions.
_NEVER = {SCORE, "END", "PS", "IPS", "QQ", "IQQ", "HapMatch", "IMPORT_FAIL", "BS", "Regions"}
_NEVER |= {"BD", "BK", "BI", "BVT", "BLT"}
_MOST_VALUES = 10  # of a list; enough for the genotypes of three ALTs
_DEFINITION = re.compile(
    r'##(INFO|FORMAT)=<(?=ID=([^,>]+))(?=[^"]*Number=(\w+))[^"]*Type=(Integer|Float|Flag)'
)


class Field(NamedTuple):
    kind: str  # INFO or FORMAT
    key: str
    number: str  # as the header gives it

    def __str__(self) -> str:
        return f"{self.kind}/{self.key}"


def declared_fields(reader: VcfReader) -> list[Field]:
    """Those that hold numbers in a known order."""
    found = (match for line in reader.header_lines if (match := _DEFINITION.match(line)))
    return sorted({Field(each[1], each[2], each[3]) for each in found if each[2] not in _NEVER})


def field_of(fact: str) -> str:
    return fact.partition("[")[0]


class Cells:
    """The text of fields, for some records and one sample."""

    def __init__(self, records: VcfRecords, rows: Array, sample: Text) -> None:
        self._infos = records.infos[rows]
        self._keys, key_counts = records.formats[rows].split(":")
        self._values, value_counts = sample[rows].split(":")
        self._rows = np.repeat(np.arange(len(rows)), key_counts)
        places = np.arange(len(self._keys)) - (np.cumsum(key_counts) - key_counts)[self._rows]
        self._given = places < value_counts[self._rows]  # trailing fields may be dropped
        self._value_of_key = (np.cumsum(value_counts) - value_counts)[self._rows] + places

    def text(self, kind: str, key: str) -> Text:
        if kind == "INFO":
            return self._infos.tagged(key)
        keys = np.flatnonzero(self._keys.equals(key) & self._given)
        found = self._values[self._value_of_key[keys]]
        starts, ends = np.zeros((2, len(self._infos)), np.int64)
        starts[self._rows[keys]], ends[self._rows[keys]] = found.starts, found.ends
        return Text(found.data, starts, ends)

    def flag(self, key: str) -> Array:
        return has_flag(self._infos, key)

    def facts(self, fields: Sequence[Field], alleles: Array) -> Iterator[tuple[str, Array]]:
        """`alleles` are the numbers of the ALTs in question, from 1."""
        for field in fields:
            if field.number == "0":
                yield str(field), self.flag(field.key)
            elif field.number == "1":
                yield str(field), self.text(field.kind, field.key).numbers()
            else:
                yield from _listed(field, self.text(field.kind, field.key), alleles)


def _listed(field: Field, lists: Text, alleles: Array) -> Iterator[tuple[str, Array]]:
    pieces, counts = lists.split(",")
    numbers, firsts = np.append(pieces.numbers(), np.nan), np.cumsum(counts) - counts

    def at(place: Array | int) -> Array:
        return numbers[np.where(place < counts, firsts + place, -1)]

    if field.number == "A":
        yield str(field), at(alleles - 1)
    elif field.number == "R":
        total = np.add.reduceat(np.nan_to_num(numbers[:-1]), firsts) if len(firsts) else numbers[:0]
        yield f"{field}[ref]", at(0)
        yield f"{field}[alt]", at(alleles)
        yield f"{field}[share]", at(alleles) / np.where(total == 0, np.nan, total)
    elif field.number == "G":  # likelihoods on a scale where either end may be the best
        ordered = np.sort([at(place) for place in range(_MOST_VALUES)], axis=0)
        highest = [
            np.take_along_axis(ordered, (counts.clip(2, _MOST_VALUES) - back)[None], 0)[0]
            for back in (1, 2)
        ]
        yield f"{field}[ref]", at(0)
        yield f"{field}[low gap]", ordered[1] - ordered[0]
        yield f"{field}[high gap]", highest[0] - highest[1]
    elif field.number.isdigit():
        for place in range(min(int(field.number), _MOST_VALUES)):
            yield f"{field}[{place}]", at(place)
