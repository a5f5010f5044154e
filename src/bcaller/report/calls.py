"""What a VCF's genotypes add up to, in one pass and in bounded memory."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.tables.text import Text, concat, where
from bcaller.formats.vcf.genotypes import called_alleles
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.native.jit import Array
from bcaller.report.schema import Part

LONGEST_INDEL = 20  # longer ones count as this long
_COUNTS = (
    *("snps", "transitions", "insertions", "deletions", "others"),
    *("heterozygous", "homozygous", "filtered"),
)
_PRIOR = ("compared", "added", "altered", "removed")
# Each histogram's values. Depths keep two significant digits.
_VALUES = {
    "depths": np.concatenate([np.arange(10), *(np.arange(10, 100) * 10**n for n in range(6))]),
    "allele_balance": np.arange(21) / 20,
    "allele_fractions": np.array([float(f"{10 ** (n / 5):.2g}") for n in range(-25, 1)]),
    "indel_lengths": np.arange(-LONGEST_INDEL, LONGEST_INDEL + 1),
}
_LOWER_CASE = 32
_TRANSITIONS = (ord("a") + ord("g"), ord("c") + ord("t"))  # no other two bases have these sums


class Cells:
    """Some sample cells of a piece, and their FORMAT values by name."""

    def __init__(self, piece: VcfRecords, rows: Array, cells: Text) -> None:
        self._rows = rows
        self._keys, sizes = piece.formats.split(":")
        self._key_firsts = np.cumsum(sizes) - sizes
        self._key_rows = np.repeat(np.arange(len(piece)), sizes)
        self._values, self._sizes = cells.split(":")
        self._firsts = np.cumsum(self._sizes) - self._sizes

    def __getitem__(self, key: str) -> Text:
        found = np.flatnonzero(self._keys.equals(key))
        rows, places = self._key_rows[found], np.full(len(self._key_firsts), -1)
        places[rows] = found - self._key_firsts[rows]
        places = places[self._rows]
        present = (places >= 0) & (places < self._sizes)
        return self._values[self._firsts + places * present].only(present)


class _Lists:
    """Rows of numbers with commas."""

    def __init__(self, text: Text) -> None:
        values, self.sizes = text.split(",")
        self.values, self.firsts = values.numbers(), np.cumsum(self.sizes) - self.sizes

    def at(self, places: Array) -> Array:
        present = places < self.sizes
        return np.where(present, self.values[self.firsts + places * present], np.nan)


def _outermost(genotypes: Text) -> tuple[Text, Array]:
    """Each polyploid genotype cut to its first and last alleles, and which ones were."""
    alleles, ploidies = genotypes.split("/")
    ends, is_polyploid = np.cumsum(ploidies), ploidies > 2
    if is_polyploid.any():
        genotypes = where(
            is_polyploid, concat(alleles[ends - ploidies], "/", alleles[ends - 1]), genotypes
        )
    return genotypes, is_polyploid


class _Tally:
    def __init__(self, reader: VcfReader) -> None:
        self._path, self._width = reader.path, len(reader.samples)
        self._is_deep = reader.declares("FORMAT", "PREAL")
        self._counts = {name: np.zeros(self._width, np.int64) for name in (*_COUNTS, *_PRIOR)}
        self._histograms = {
            name: np.zeros((self._width, len(values)), np.int64) for name, values in _VALUES.items()
        }

    def add(self, piece: VcfRecords) -> None:
        texts, sizes = piece.samples.split("\t")
        if (sizes < self._width).any():
            place = f"{piece.contig}:{piece.positions[sizes.argmin()] + 1}"
            raise InputError(
                self._path, f"lacks a sample's column at {place}", "repair or remake it"
            )
        passing = piece.passing
        rows = np.repeat(np.arange(len(piece)), self._width)
        owners = np.tile(np.arange(self._width), len(piece))
        cells = Cells(piece, rows, texts[(np.cumsum(sizes) - sizes)[rows] + owners])
        genotypes = cells["GT"]
        repeated = replace(piece, positions=piece.positions[rows], alts=piece.alts[rows])
        outermost, is_polyploid = _outermost(genotypes)
        numbers, alts = called_alleles(self._path, repeated, outermost)
        varies = (alts[0].lengths > 0) | (alts[1].lengths > 0)
        # An artefact's genotype is 0/0, so among several samples it is nobody's.
        self._count("filtered", owners, ~passing[rows] & (varies | (self._width == 1)))
        varies &= passing[rows]
        mixed = numbers[0] != numbers[1]
        self._count("heterozygous", owners, varies & mixed)
        self._count("homozygous", owners, varies & ~mixed)
        for alt, chosen in zip(alts, (varies, varies & mixed), strict=True):
            at = np.flatnonzero(chosen & (alt.lengths > 0))
            self._add_alleles(owners[at], piece.refs[rows[at]], alt[at])
        depths = cells["DP"].numbers()
        steps = np.searchsorted(_VALUES["depths"], depths, "right") - 1
        self._bin("depths", owners, steps, varies & (depths >= 0))
        low, high = numbers.min(axis=0), numbers.max(axis=0)
        if self._is_deep:
            fractions = cells["AF"].numbers()
            places = np.rint(5 * np.log10(np.clip(fractions, 1e-5, 1))) + 25
            self._bin("allele_fractions", owners, places, varies & (fractions >= 0))
            return
        shown = _Lists(cells["AD"])
        total = shown.at(low) + shown.at(high)
        balance = np.rint(20 * np.clip(shown.at(high) / np.maximum(total, 1), 0, 1))
        self._bin("allele_balance", owners, balance, varies & mixed & (total > 0))
        called = passing[rows] & (genotypes.lengths > 0) & ~is_polyploid
        called[called] = genotypes.data[genotypes.starts[called]] != ord(".")
        is_haploid = genotypes.numbers() >= 0
        chosen = np.where(is_haploid, high, high * (high + 1) // 2 + low)
        self._add_prior(owners, _Lists(cells["PL"]), chosen, called)

    def _add_alleles(self, owners: Array, refs: Text, alts: Text) -> None:
        ref, alt = (each.data[each.starts].astype(np.int64) | _LOWER_CASE for each in (refs, alts))
        ref_rest, alt_rest = (Text(each.data, each.starts + 1, each.ends) for each in (refs, alts))
        last = alts.data[alts.ends - 1]
        is_symbolic = np.isin(last, list(b">[].")) | np.isin(alts.data[alts.starts], list(b"[]."))
        change = (alts.lengths - refs.lengths) * ~is_symbolic
        is_snp = ref_rest.equals(alt_rest) & ~is_symbolic
        self._count("snps", owners, is_snp)
        self._count("transitions", owners, is_snp & np.isin(ref + alt, _TRANSITIONS))
        self._count("insertions", owners, change > 0)
        self._count("deletions", owners, change < 0)
        self._count("others", owners, ~is_snp & (change == 0))
        lengths = np.clip(change, -LONGEST_INDEL, LONGEST_INDEL) + LONGEST_INDEL
        self._bin("indel_lengths", owners, lengths, change != 0)

    def _add_prior(self, owners: Array, costs: _Lists, chosen: Array, called: Array) -> None:
        """PL has no prior, so a genotype that is not its best is the prior's doing."""
        best, own = np.fmin.reduceat(costs.values, costs.firsts), costs.at(chosen)
        compared = called & (costs.sizes > 1) & ~np.isnan(own)
        added = compared & (chosen > 0) & (costs.values[costs.firsts] == best)
        overruled = compared & (own > best) & ~added
        self._count("compared", owners, compared & ((chosen > 0) | overruled))
        self._count("added", owners, added)
        self._count("altered", owners, overruled & (chosen > 0))
        self._count("removed", owners, overruled & (chosen == 0))

    def _count(self, name: str, owners: Array, chosen: Array) -> None:
        self._counts[name] += np.bincount(owners[chosen], minlength=self._width)

    def _bin(self, name: str, owners: Array, places: Array, chosen: Array) -> None:
        table = self._histograms[name]
        np.add.at(table.ravel(), owners[chosen] * table.shape[1] + places[chosen].astype(int), 1)

    def part(self, column: int) -> Part:
        part: Part = {name: int(self._counts[name][column]) for name in _COUNTS}
        transversions = part["snps"] - part["transitions"]
        part["ti_tv"] = round(part["transitions"] / transversions, 4) if transversions else None
        if self._counts["compared"][column]:
            part["prior"] = {name: int(self._counts[name][column]) for name in _PRIOR}
        for name, values in _VALUES.items():
            counts = self._histograms[name][column]
            part[name] = {f"{values[at]:.10g}": int(counts[at]) for at in np.flatnonzero(counts)}
        return part


def summarize_calls(path: Path) -> dict[str, Part]:
    reader = VcfReader(path)
    if not reader.samples:
        raise InputError(path, "has no genotypes", "give calls, as `bcaller call` writes them")
    for name, count in Counter(reader.samples).items():
        if count > 1:
            raise InputError(path, f"has the sample {name} twice", "rename one")
    tally = _Tally(reader)
    for piece in reader:
        tally.add(piece)
    return {name: tally.part(column) for column, name in enumerate(reader.samples)}
