"""Add the probability of being wrong to each call of a VCF, or each row of a table."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from bcaller.context.annotations import SCORE, declared_fields
from bcaller.context.calls import CallReader
from bcaller.context.model import Model, lacking
from bcaller.context.tables import ContextTable, is_vcf
from bcaller.devices import limit_threads
from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import select_regions
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import Inputs, staged
from bcaller.formats.tables.frames import strings, table_text
from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.formats.vcf.genotypes import choose_sample
from bcaller.formats.vcf.reader import VcfReader, VcfRecords
from bcaller.formats.vcf.writer import vcf_writer
from bcaller.native.jit import Array

COLUMN = "p_wrong"
_PLACES = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prediction:
    model: Path
    fasta: Path | None = None
    filter_at: float | None = None
    regions: tuple[str, ...] = ()
    bed: Path | None = None
    sample: str | None = None
    threads: int = 1


def predict(calls: Path, output: Path, job: Prediction) -> None:
    limit_threads(job.threads)
    model, inputs = Model.read(job.model), [calls, job.model, job.fasta, job.bed]
    (_predict_vcf if is_vcf(calls) else _predict_table)(calls, output, model, job, inputs)


def _predict_table(path: Path, output: Path, model: Model, job: Prediction, inputs: Inputs) -> None:
    if model.facts:
        raise lacking(path, model.facts)
    if job.regions or job.bed or job.filter_at is not None:
        raise InputError(path, "is a table", "leave out -r, -R and --filter-at, which are for VCFs")
    if output.suffix.lower() == ".gz":
        raise InputError(output, "would be a plain table", "end its name with .tsv")
    table, score = ContextTable(path), model.scorer(job.threads)
    with staged(output, inputs) as partial, partial.open("w", encoding="utf-8") as out:
        for number, (block, examples) in enumerate(table.blocks(model.flanks)):
            model.require_flanks(examples, path)
            names = enumerate(table.table.names)
            columns = {
                name: strings(block.text(at))
                for at, name in names
                if name and name.lower() != COLUMN
            }
            out.write(table_text({**columns, COLUMN: expit(score(examples))}, header=not number))


def _header(vcf: VcfReader, model: Model, filter_at: float | None) -> str:
    ours = [
        f"##INFO=<ID={SCORE},Number=1,Type=Float,"
        f'Description="Probability that the call is wrong, for {model.variants}">'
    ]
    if filter_at is not None:
        ours.append(f'##FILTER=<ID={SCORE},Description="{SCORE} is {filter_at:g} or more">')
    replaced = tuple(line.partition(",")[0] + "," for line in ours)
    *lines, names = (line for line in vcf.header_lines if not line.startswith(replaced))
    return "".join(f"{line}\n" for line in (*lines, *ours, names))


@contextmanager
def _writer(
    output: Path, reference: Reference, header: str, inputs: Inputs
) -> Iterator[Callable[[memoryview], object]]:
    if output.suffix.lower() == ".vcf":
        with staged(output, inputs) as partial, partial.open("wb") as handle:
            handle.write(header.encode())
            yield handle.write
    else:
        with vcf_writer(output, reference, header, inputs) as write:
            yield lambda lines: write(bgzf.compress(lines, level=1))


def _without_ours(lists: Text, chosen: Array) -> Text:
    """INFO or FILTER without an earlier run's entry, in the chosen rows; empty for none."""
    entries, counts = lists.split(";")
    rows = np.repeat(np.arange(len(counts)), counts)
    gone = (entries.fields("=", 2)[0].equals(SCORE) | entries.equals(".")) & chosen[rows]
    return entries[~gone].join(np.bincount(rows[~gone], minlength=len(counts)), ";")


def _appended(lists: Text, chosen: Array, entry: Text | str) -> Text:
    return concat(lists, where(chosen & (lists.lengths > 0), ";", ""), where(chosen, entry, ""))


def _rewritten(records: VcfRecords, chances: Array, filter_at: float | None) -> Text:
    scored, filters, lines = ~np.isnan(chances), records.filters, records.lines
    infos = _appended(
        _without_ours(records.infos, scored),
        scored,
        concat(f"{SCORE}=", numerals(chances, _PLACES)),
    )
    if filter_at is not None:
        failed = scored & (chances >= filter_at)
        others = _without_ours(filters, scored)
        marked = _appended(others.only(~others.equals("PASS")), failed, SCORE)
        freed = scored & (others.lengths == 0) & ~filters.equals(".")
        filters = where(
            failed, marked, where(others.lengths > 0, others, where(freed, "PASS", filters))
        )
    before = Text(lines.data, lines.starts, records.filters.starts)
    return concat(
        before, filters, "\t", infos, Text(lines.data, records.infos.ends, lines.ends), "\n"
    )


def _predict_vcf(path: Path, output: Path, model: Model, job: Prediction, inputs: Inputs) -> None:
    if not job.fasta:
        raise InputError(path, "is a VCF", "give its FASTA with -f")
    reference, vcf = Reference(job.fasta), VcfReader(path)
    declared = declared_fields(vcf)
    if absent := [str(field) for field in model.fields if field not in declared]:
        raise lacking(path, absent)
    reader = CallReader(
        vcf, choose_sample(vcf, job.sample, "--sample"), reference, model.variants, model.flanks
    )
    score, unseen, total = model.scorer(job.threads), list(model.always), 0
    reached: dict[int, int] = {}  # by contig, in the file's order
    with _writer(output, reference, _header(vcf, model, job.filter_at), inputs) as write:
        for records, contig, inside in reader.pieces(
            select_regions(reference, job.regions, job.bed)
        ):
            resumed = contig in reached and contig != next(reversed(reached))
            steps = np.diff(records.positions, prepend=reached.get(contig, -1))
            if (resumed or (steps < 0).any()) and output.suffix.lower() != ".vcf":
                raise InputError(path, "is not sorted", "sort it, or write a plain .vcf")
            reached[contig] = int(records.positions[-1])
            rows, _, examples, _ = reader.find(records, contig, inside, model.fields)
            unseen = [name for name in unseen if np.isnan(examples.facts[name]).all()]
            chances, total = np.full(len(records), np.nan), total + len(rows)
            chances[rows] = expit(score(examples)).round(_PLACES)
            write(concat(_rewritten(records, chances, job.filter_at)[inside]).data.data)
        if total and unseen:
            raise lacking(path, unseen)
    log.info("scored %s calls (%s)", f"{total:,}", model.variants)
