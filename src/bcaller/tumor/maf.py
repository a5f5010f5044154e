"""Somatic mutations from files in the GDC's Mutation Annotation Format."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome import alleles as allele_format
from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.genome.scattered import normalize_short, windows
from bcaller.formats.tables.frames import Block, Table, strings
from bcaller.formats.tables.rows import one_spelling
from bcaller.formats.tables.text import Text, concat, stack
from bcaller.native.jit import Array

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
_FAULTS = (
    "on contigs that the reference lacks",
    "where the reference has other bases",
    "too long, or not of plain bases",
    "filtered",
    "not coding",
)
_ELSEWHERE, _MISFIT, _KEPT = 0, 1, len(_FAULTS)
_TOLERATED_WRONG_REF = 0.2  # another build gives about 0.75

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cohort:
    mutations: Array  # of MUTATION: distinct, and sorted by patient, contig and key
    patients: list[str]  # sorted; one may have no mutation left
    classes: list[str]  # of each patient


class _Rows(NamedTuple):
    """Rows of a MAF, not yet compared with the reference."""

    contigs: Array  # -1 if the reference lacks it
    starts: Array
    refs: Text
    alts: Text
    filtered: Array
    noncoding: Array
    patients: Array
    classes: Array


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
    return normalize_short(
        reference, contig, positions, concat(anchors, refs), concat(anchors, alts)
    )


def _rows(path: Path, reference: Reference, coding_only: bool) -> Iterator[_Rows]:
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
        refs, alts = block.text(ref), block.text(alt)
        if other is not None:  # either tumour allele may be the changed one
            first, same = block.text(other), alts.equals(refs)
            alts = Text(
                alts.data,
                np.where(same, first.starts, alts.starts),
                np.where(same, first.ends, alts.ends),
            )
        never = np.zeros(len(block), np.bool_)
        yield _Rows(
            _distinct(
                block, contig, lambda name: -1 if (at := reference.find(name)) is None else at
            ),
            starts.astype(np.int64),
            concat(refs),  # a copy lets go of the block
            concat(alts),
            never if filters is None else _distinct(block, filters, _is_filtered),
            never if effect is None or not coding_only else _distinct(block, effect, _is_noncoding),
            _distinct(block, barcode, _patient),
            np.full(len(block), path.name.partition(".")[0])
            if label is None
            else _distinct(block, label, str),
        )


def _is_filtered(text: str) -> bool:
    return not set(re.split("[,;]", text.lower())) <= _PASSING


def _is_noncoding(text: str) -> bool:
    return bool(_NONCODING.fullmatch(text))


def _read_all(
    paths: Sequence[Path], reference: Reference, coding_only: bool
) -> tuple[_Rows, list[int]]:
    """The files' rows as one, since a pass over the reference costs as much for few as for many.

    Also returns how many each file has.
    """
    files = [list(_rows(path, reference, coding_only)) for path in paths]
    columns = zip(*(part for parts in files for part in parts), strict=True)
    joined: list[Any] = [
        stack(each) if isinstance(each[0], Text) else np.concatenate(each) for each in columns
    ]
    return _Rows(*joined), [sum(len(part.starts) for part in parts) for parts in files]


def _mutations(rows: _Rows, reference: Reference) -> tuple[Array, Array]:
    """Each row's mutation, and its first fault, or _KEPT."""
    mutations, status = np.zeros(len(rows.starts), MUTATION), np.zeros(len(rows.starts), np.uint8)
    mutations["contig"] = rows.contigs
    for contig in np.unique(rows.contigs[rows.contigs >= 0]).tolist():
        own = np.flatnonzero(rows.contigs == contig)
        found, status[own] = _alleles(
            reference, contig, rows.starts[own], rows.refs[own], rows.alts[own]
        )
        for name, _ in allele_format.ALLELE_FIELDS:
            mutations[name][own] = found[name]
    faults = [
        rows.contigs < 0,
        np.isin(status, [allele_format.WRONG_REF, allele_format.AT_N]),
        status != allele_format.USABLE,
        rows.filtered,
        rows.noncoding,
    ]
    return mutations, np.select(faults, range(len(faults)), _KEPT)


def read_mafs(paths: Sequence[Path], reference: Reference, coding_only: bool = False) -> Cohort:
    """A patient's class is in a column `class`, or else is the file's name up to its first dot."""
    rows, sizes = _read_all(paths, reference, coding_only)
    mutations, outcomes = _mutations(rows, reference)
    for path, own in zip(paths, np.split(outcomes, np.cumsum(sizes[:-1], dtype=int)), strict=True):
        placed, wrong = int((own != _ELSEWHERE).sum()), int((own == _MISFIT).sum())
        if not placed or wrong > _TOLERATED_WRONG_REF * placed:
            raise InputError(
                path,
                f"has {placed - wrong:,} of {len(own):,} rows that fit {reference.path}",
                "use files from the same genome build",
            )
    *dropped, kept = np.bincount(outcomes, minlength=_KEPT + 1).tolist()
    if reasons := [
        f"{count:,} {why}" for why, count in zip(_FAULTS, dropped, strict=True) if count
    ]:
        log.info("kept %s mutations; left out %s", f"{kept:,}", ", ".join(reasons))
    keep, names, classes = outcomes == _KEPT, rows.patients, rows.classes
    spellings, places = np.unique(classes, return_inverse=True)
    classes = np.array(one_spelling(spellings.tolist()))[places]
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
