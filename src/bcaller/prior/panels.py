"""Gather the sources' phased genotypes, choose one panel for each contig, and write it."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import h5py
import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.regions import Span
from bcaller.native.jit import Array
from bcaller.prior.columns import ColumnWriter
from bcaller.prior.phased import Phased, phased_dtype, with_bits
from bcaller.prior.schema import Prior, row_bytes
from bcaller.prior.sorter import Sorter
from bcaller.prior.table import TableWriter

_CHUNK_BYTES = 1 << 18

log = logging.getLogger(__name__)


@dataclass
class _Candidate:
    path: Path
    sorter: Sorter
    diploid: Array
    phasing: Array = field(default_factory=lambda: np.zeros((2, 2), np.int64))

    @property
    def is_phased(self) -> bool:
        homozygous, heterozygous = self.phasing
        unphased, phased = heterozygous if heterozygous.any() else homozygous
        return bool(phased >= unphased)


class Panels:
    def __init__(self, scratch: BinaryIO) -> None:
        self._scratch = scratch
        self._candidates: dict[tuple[int, int], _Candidate] = {}
        self._chosen: dict[int, int] = {}  # each contig's source

    def add(self, path: Path, source: int, contig: int, piece: Phased) -> None:
        if not len(piece.records):
            return
        if (contig, source) not in self._candidates:
            sorter = Sorter(self._scratch, phased_dtype(len(piece.diploid)), compress=True)
            self._candidates[contig, source] = _Candidate(path, sorter, piece.diploid.copy())
        candidate = self._candidates[contig, source]
        candidate.sorter.add(contig, piece.records)
        candidate.diploid |= piece.diploid
        candidate.phasing += piece.phasing

    def choose(self, required: bool, inputs: object) -> None:
        """On each contig, the phased source with the most people."""
        ranked = sorted(self._candidates.items(), key=lambda each: (len(each[1].diploid), each[0]))
        self._chosen = {contig: source for (contig, source), each in ranked if each.is_phased}
        if required and not self._chosen:
            raise InputError(
                ranked[-1][1].path if ranked else inputs,
                "has mostly unphased or polyploid genotypes"
                if ranked
                else "has no phased genotypes",
                "give a phased panel, or leave out --haplotypes",
            )
        passed_over = (
            each for (contig, source), each in ranked if self._chosen.get(contig) != source
        )
        reasons = {
            each.path: "a smaller panel" if each.is_phased else "unphased" for each in passed_over
        }
        for path, reason in reasons.items():
            log.warning("%s adds only frequencies where it is %s", path, reason)

    def write(self, file: h5py.File, contigs: int) -> list[object]:
        """Returns a digest of what was written."""
        if not self._chosen:
            return []
        table = TableWriter(file, "panel", {"count": "<i4"}, contigs)
        column = ColumnWriter(file, "panel/bits", "u1", _CHUNK_BYTES)
        haplotypes, sources = np.zeros(contigs, np.int64), np.zeros(contigs, np.uint32)
        for contig, source in sorted(self._chosen.items()):
            candidate = self._candidates[contig, source]
            slots = np.flatnonzero(_slots_in_use(candidate.diploid))
            haplotypes[contig], sources[contig] = len(slots), source
            file[f"panel/diploid/{contig}"] = candidate.diploid.astype(np.uint8)
            for _, records in candidate.sorter:
                records = _each_once(records)
                bits = records["bits"] if candidate.diploid.all() else _pick(records["bits"], slots)
                words = np.ascontiguousarray(bits).view(np.uint64)
                table.add(contig, records, count=np.bitwise_count(words).sum(axis=1))
                column.extend(words.view(np.uint8).ravel())
        column.finish()
        file["panel/haplotypes"], file["panel/source"] = haplotypes, sources
        return [table.finish(), column.digest.hexdigest(), haplotypes.tolist()]


def stored_piece(prior: Prior, span: Span, diploid: Array) -> Phased:
    """Part of a prior's panel, as if read from its VCF."""
    panel = prior.panel(span)
    bits = panel.bits if diploid.all() else _pick(panel.bits, np.cumsum(_slots_in_use(diploid)) - 1)
    return Phased(with_bits(panel.alleles, bits, len(diploid)), diploid, np.zeros((2, 2), np.int64))


def _slots_in_use(diploid: Array) -> Array:
    return np.column_stack([np.ones_like(diploid), diploid]).ravel()


def _pick(bits: Array, columns: Array) -> Array:
    picked = np.zeros((len(bits), row_bytes(len(columns))), np.uint8)
    step = max(_CHUNK_BYTES // len(columns), 1)
    for first in range(0, len(bits), step):
        spread = np.unpackbits(bits[first : first + step], axis=1, bitorder="little")
        packed = np.packbits(spread.take(columns, axis=1), axis=1, bitorder="little")
        picked[first : first + step, : packed.shape[1]] = packed
    return picked


def _each_once(records: Array) -> Array:
    """By key. A haplotype has an allele if any record gives it one, as a SNP and an MNP may."""
    order = np.argsort(records["key"], kind="stable")
    is_first = np.diff(records["key"][order], prepend=-1) != 0
    unique = records.take(order[is_first])
    owners = (np.cumsum(is_first) - 1)[~is_first]
    np.bitwise_or.at(unique["bits"], owners, records["bits"][order[~is_first]])
    return unique
