"""The somatic mutations of the tumours in a VCF."""

import logging
import re
from collections import Counter
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome import alleles as allele_format
from bcaller.formats.genome.reference import Reference, examples
from bcaller.formats.genome.scattered import normalize_short
from bcaller.formats.tables.text import Text, concat
from bcaller.formats.vcf.genotypes import has_flag
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.native.jit import Array
from bcaller.tumor.maf import MUTATION, Cohort

VCF_SUFFIX = re.compile(r"\.(vcf|bcf)(\.b?gz)?$", re.IGNORECASE)
_INHERITED = ("GERMLINE", "SS=1", "STATUS=Germline")  # as BCaller, VarScan and VarDict write it
_NORMAL_LINE = "##normal_sample="  # Mutect2's

log = logging.getLogger(__name__)


def read_vcf(path: Path, reference: Reference, sample: str | None, normal: str | None) -> Cohort:
    """The mutations may repeat, and are not sorted."""
    vcf = VcfReader(path)
    reference.match(vcf.contigs, path)
    normals = _normals(vcf, normal)
    tumors = _tumors(vcf, normals, sample)
    parts, tally = [np.empty(0, MUTATION)], Counter[str]()
    for records in vcf:
        parts += _mutations(vcf, records, reference, [*tumors.values()], normals, tally)
    if left_out := ", ".join(f"{count:,} {why}" for why, count in tally.items() if count):
        log.info("%s: left out %s", path, left_out)
    return Cohort(np.concatenate(parts, dtype=MUTATION), [*tumors], [""] * len(tumors))


def _normals(vcf: VcfReader, given: str | None) -> list[int]:
    if given is not None and given not in vcf.samples:
        remedy = f"give --normal one of {examples(vcf.samples)}"
        raise InputError(vcf.path, f"has no sample {given}", remedy)
    return [
        column
        for column, name in enumerate(vcf.samples)
        if name == given
        or (
            given is None
            and len(vcf.samples) > 1
            and (name.lower() == "normal" or _NORMAL_LINE + name in vcf.header_lines)
        )
    ]


def _tumors(vcf: VcfReader, normals: list[int], chosen: str | None) -> dict[str, int | None]:
    """Each row's name, and its column if the file has any."""
    columns = {name: at for at, name in enumerate(vcf.samples) if at not in normals}
    stem = VCF_SUFFIX.sub("", vcf.path.name)
    if not vcf.samples:
        return {chosen or stem: None}
    if not columns or (chosen in vcf.samples and chosen not in columns):
        raise InputError(vcf.path, "would have its normal counted", "check --sample and --normal")
    if len(columns) == 1:
        [(name, column)] = columns.items()
        return {chosen or (stem if name.lower() in ("tumor", "tumour") else name): column}
    if chosen is None:
        return {**columns}
    if chosen not in columns:
        remedy = f"give --sample one of {examples(columns)}"
        raise InputError(vcf.path, f"has no sample {chosen}", remedy)
    return {chosen: columns[chosen]}


def _mutations(
    vcf: VcfReader,
    records: VcfRecords,
    reference: Reference,
    tumors: list[int | None],
    normals: list[int],
    tally: Counter[str],
) -> list[Array]:
    alts, counts = records.alts.split(",")
    rows, keep = np.repeat(np.arange(len(records)), counts), ~alts.equals(".")
    cells = records.samples.fields("\t", len(vcf.samples) + 1)
    typed = records.formats.fields(":", 2)[0].equals("GT")

    def carried(column: int) -> Array:
        return _in_genotype(cells[column].fields(":", 2)[0].only(typed), counts)

    def drop(chosen: Array, why: str) -> None:
        tally[why] += int((keep & chosen).sum())
        keep[chosen] = False

    drop(~records.passing[rows], "filtered")
    drop(has_flag(records.infos, *_INHERITED)[rows], "germline")
    for column in normals:
        drop(carried(column), "in the normal")
    # Strelka and LoFreq give no genotypes: each of their records is a call in the tumour.
    untyped = ~typed[rows]
    if len(tumors) > 1 and (untyped & keep).any():
        raise InputError(
            vcf.path, "has several samples and no genotypes", "name the tumour with --sample"
        )
    carriers = np.array([untyped | (column is None or carried(column)) for column in tumors])
    drop(carriers.sum(axis=0) == 0, "in no genotype")
    if not keep.any():
        return []
    if (contig := reference.find(records.contig)) is None:
        raise reference.mismatch([records.contig], vcf.path)
    positions = records.positions[rows[keep]]
    alleles, status = normalize_short(
        reference, contig, positions, records.refs[rows[keep]], alts[keep]
    )
    if (wrong := status == allele_format.WRONG_REF).any():
        raise InputError(
            vcf.path,
            f"REF at {records.contig}:{positions[wrong][0] + 1} is not what {reference.path} has",
            "use files from the same genome build",
        )
    usable = status == allele_format.USABLE
    tally["too long, or not of plain bases"] += int((~usable).sum())
    patients, places = np.nonzero(carriers[:, keep] & usable)
    mutations = np.zeros(len(places), MUTATION)
    mutations[[name for name, _ in allele_format.ALLELE_FIELDS]] = alleles[places]
    mutations["contig"], mutations["patient"] = contig, patients
    return [mutations]


def _in_genotype(genotypes: Text, alt_counts: Array) -> Array:
    """For each ALT of each record. A tumour's genotype may list any number of alleles."""
    unphased = concat(genotypes)
    unphased.data[unphased.data == ord("|")] = ord("/")
    alleles, ploidies = unphased.split("/")
    rows, numbers = np.repeat(np.arange(len(genotypes)), ploidies), alleles.numbers()
    named = (numbers >= 1) & (numbers <= alt_counts[rows])
    carried = np.zeros(alt_counts.sum(), np.bool_)
    carried[(np.cumsum(alt_counts) - alt_counts)[rows[named]] + numbers[named].astype(int) - 1] = 1
    return carried
