"""Somatic mutations from files in the GDC's Mutation Annotation Format."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats import alleles as allele_format
from bcaller.formats.frames import Block, Table, strings
from bcaller.formats.reference import BASES, Reference
from bcaller.formats.scattered import normalize_all, windows
from bcaller.formats.text import Text, concat
from bcaller.jit import Array

MUTATION = np.dtype(
    [*allele_format.ALLELE_FIELDS, ("contig", np.int32), ("patient", np.int32)], align=True
)
_NEEDED = (
    "Chromosome",
    "Start_Position",
    "Reference_Allele",
    "Tumor_Seq_Allele2",
    "Tumor_Sample_Barcode",
)
_NONCODING = re.compile(
    r".*(utr|flank|intron|igr|rna|de_novo_start|splice_region).*", re.IGNORECASE
)
_PASSING = {
    "",
    ".",
    "pass",
    "wga",
    "native_wga_mix",
}  # the last two describe the sample, not the call
_ELSEWHERE, _MISFITS = "on contigs that the reference lacks", "where the reference has other bases"
_TOLERATED_WRONG_REF = 0.2  # another build gives about 0.75

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cohort:
    mutations: Array  # of MUTATION: distinct, and sorted by patient, contig and key
    patients: list[str]  # sorted; one may have no mutation left
    classes: list[str]  # of each patient


def _distinct(block: Block, column: int, convert: Callable[[str], object]) -> Array:
    """A function of each cell, computed once for each distinct one."""
    texts, rows = np.unique(strings(block.text(column)), return_inverse=True)
    return np.array([convert(text) for text in texts.tolist()])[rows]


def _patient(barcode: str) -> str:
    return barcode[:12].upper() if barcode.upper().startswith("TCGA-") else barcode


def _alleles(
    reference: Reference, contig: int, starts: Array, refs: Text, alts: Text
) -> tuple[Array, Array]:
    """A MAF writes - for no bases. An insertion follows its start; a deletion begins there."""
    refs, alts = (each.only(~each.equals("-")) for each in (refs, alts))
    positions = starts - 1 - (alts.lengths == 0)
    letters = Text.of(BASES)[windows(reference, contig, positions, 1)[:, 0]]
    anchors = letters.only((refs.lengths == 0) | (alts.lengths == 0))
    return normalize_all(reference, contig, positions, concat(anchors, refs), concat(anchors, alts))


def _rows(
    path: Path, reference: Reference, coding_only: bool, tally: Counter[str]
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """For each block: its mutations, which to keep, and their patients and classes."""
    table = Table(path, lambda cells: "tumor_sample_barcode" in cells, "Tumor_Sample_Barcode")
    needed = [column for name in _NEEDED if (column := table.find(name)) is not None]
    if len(needed) < len(_NEEDED):
        absent = ", ".join(name for name in _NEEDED if table.find(name) is None)
        raise InputError(path, f"has no column {absent}", "give a MAF")
    contig, start, ref, alt, barcode = needed
    optional = [
        table.find(name)
        for name in ("class", "Variant_Classification", "FILTER", "Tumor_Seq_Allele1")
    ]
    label, effect, filters, other = optional
    for block in table.blocks([*needed, *(column for column in optional if column is not None)]):
        starts = block.numbers([start])[:, 0]
        if (bad := ~((starts >= 0) & (starts < 2**31) & (starts == np.floor(starts)))).any():
            raise block.fault(int(bad.argmax()), start, "not a position", "correct it")
        for column in (barcode, label):
            if column is not None and (empty := block.text(column).lengths == 0).any():
                raise block.fault(int(empty.argmax()), column, "which names nothing", "fill it in")
        mutations, keep = np.zeros(len(block), MUTATION), np.ones(len(block), np.bool_)
        mutations["contig"] = _distinct(
            block, contig, lambda name: -1 if (at := reference.find(name)) is None else at
        )

        def drop(chosen: Array, why: str, keep: Array = keep) -> None:
            tally[why] += int((keep & chosen).sum())
            keep &= ~chosen

        drop(mutations["contig"] < 0, _ELSEWHERE)
        refs, alts = block.text(ref), block.text(alt)
        if other is not None:  # either tumour allele may be the changed one
            first, same = block.text(other), alts.equals(refs)
            alts = Text(
                alts.data,
                np.where(same, first.starts, alts.starts),
                np.where(same, first.ends, alts.ends),
            )
        status = np.zeros(len(block), np.uint8)
        for number in np.unique(mutations["contig"][keep]).tolist():
            rows = np.flatnonzero(mutations["contig"] == number)
            found, status[rows] = _alleles(
                reference, number, starts[rows].astype(np.int64), refs[rows], alts[rows]
            )
            for name, _ in allele_format.ALLELE_FIELDS:
                mutations[name][rows] = found[name]
        drop(np.isin(status, [allele_format.WRONG_REF, allele_format.AT_N]), _MISFITS)
        drop(status != allele_format.USABLE, "too long, or not of plain bases")
        if filters is not None:
            drop(
                ~_distinct(
                    block, filters, lambda text: set(re.split("[,;]", text.lower())) <= _PASSING
                ),
                "filtered",
            )
        if effect is not None and coding_only:
            drop(
                _distinct(block, effect, lambda text: bool(_NONCODING.fullmatch(text))),
                "not coding",
            )
        tally["kept"] += int(keep.sum())
        own = (
            np.full(len(block), path.name.partition(".")[0])
            if label is None
            else _distinct(block, label, str)
        )
        yield mutations, keep, _distinct(block, barcode, _patient), own


def read_mafs(paths: Sequence[Path], reference: Reference, coding_only: bool = False) -> Cohort:
    """A patient's class is in a column `class`, or else is the file's name up to its first dot."""
    parts: list[tuple[Array, Array, Array, Array]] = []
    total = Counter[str]()
    for path in paths:
        tally = Counter[str]()
        parts += _rows(path, reference, coding_only, tally)
        placed, wrong = (
            tally.total() - tally[_ELSEWHERE],
            tally[_MISFITS],
        )
        if not placed or wrong > _TOLERATED_WRONG_REF * placed:
            raise InputError(
                path,
                f"has {placed - wrong:,} of {tally.total():,} rows that fit {reference.path}",
                "use files from the same genome build",
            )
        total += tally
    if left_out := ", ".join(f"{count:,} {why}" for why, count in total.items() if why != "kept"):
        log.info("kept %s mutations; left out %s", f"{total['kept']:,}", left_out)
    mutations, keep, names, classes = (np.concatenate(each) for each in zip(*parts, strict=True))
    patients, firsts, mutations["patient"] = np.unique(
        names, return_index=True, return_inverse=True
    )
    if (torn := classes != classes[firsts][mutations["patient"]]).any():
        row = torn.argmax()
        raise InputError(
            f"patient {names[row]}",
            f"is in both {classes[row]} and {classes[firsts][mutations['patient'][row]]}",
            "keep each patient in one class",
        )
    mutations = mutations[keep]
    mutations = mutations[np.lexsort([mutations[name] for name in ("key", "contig", "patient")])]
    fresh = np.any(
        [np.diff(mutations[name], prepend=-1) for name in ("key", "contig", "patient")], axis=0
    )
    return Cohort(mutations[fresh], patients.tolist(), classes[firsts].tolist())
