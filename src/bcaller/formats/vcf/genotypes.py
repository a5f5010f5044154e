"""One sample's genotypes, from a VCF's columns of text."""

from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.reference import examples
from bcaller.formats.tables.text import Text, concat
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.native.jit import Array

_NO_SEQUENCE = ("*", "<*>", "<NON_REF>", "<X>")


def choose_sample(reader: VcfReader, name: str | None, option: str) -> int:
    """The column of this sample. A file with one sample answers to any name."""
    if len(reader.samples) <= 1:
        return 0
    if name not in reader.samples:
        cause = "has several samples" if name is None else f"has no sample {name}"
        raise InputError(
            reader.path, cause, f"choose one of {examples(reader.samples)} with {option}"
        )
    return reader.samples.index(name)


def sample_column(piece: VcfRecords, column: int) -> tuple[Text, Text]:
    """A sample's whole cell, and its GT."""
    sample = piece.samples.fields("\t", column + 2)[column]
    return sample, sample.fields(":", 2)[0].only(piece.formats.fields(":", 2)[0].equals("GT"))


def called_alleles(path: Path, piece: VcfRecords, genotypes: Text) -> tuple[Array, list[Text]]:
    """By haplotype: its allele's number, and its ALT or else nothing. A haploid call fills both."""
    unphased = concat(genotypes)
    unphased.data[unphased.data == ord("|")] = ord("/")
    lead, rest = unphased.fields("/", 2)
    # VCF 4.4 may put a phasing sign before the first allele too.
    starts = np.where(lead.lengths == 0, rest.starts, unphased.starts)
    *indexes, extra = Text(unphased.data, starts, unphased.ends).fields("/", 3)

    def refuse(bad: Array, cause: str, remedy: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            place = f"{piece.contig}:{piece.positions[row] + 1}"
            shown = genotypes.string(row)[:20]
            raise InputError(path, f"genotype {shown} at {place} {cause}", remedy)

    refuse(extra.lengths > 0, "has over two alleles", "give haploid or diploid calls")
    alts, counts = piece.alts.split(",")
    before = np.cumsum(counts) - counts
    counts = counts * ~piece.alts.equals(".")
    alts = alts.only(~np.any([alts.equals(word) for word in _NO_SEQUENCE], axis=0))
    numbers = [
        np.where(each.equals(".") | (each.lengths == 0), 0, each.numbers()) for each in indexes
    ]
    numbers[1] = np.where(indexes[1].lengths == 0, numbers[0], numbers[1])
    for number in numbers:
        valid = (number >= 0) & (number <= counts) & (number == np.floor(number))
        refuse(~valid, "names no allele of its record", "repair or remake the file")
    return np.array(numbers, np.int64), [
        alts[before + np.maximum(number.astype(np.int64) - 1, 0)].only(number > 0)
        for number in numbers
    ]


def has_flag(infos: Text, *flags: str) -> Array:
    """Whether each INFO has any of these entries."""
    entries, counts = infos.split(";")
    found = np.any([entries.equals(flag) for flag in flags], axis=0)
    return np.bincount(np.repeat(np.arange(len(counts)), counts)[found], minlength=len(counts)) > 0
