"""Examples with labels, from tables and from comparisons with the truth in GA4GH form."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bcaller.context.annotations import Cells, Field, declared_fields
from bcaller.context.calls import QUAL, CallReader
from bcaller.context.examples import Examples, pooled
from bcaller.context.options import Labelled
from bcaller.context.tables import ContextTable, is_vcf
from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, select_regions
from bcaller.formats.vcf.genotypes import choose_sample, sample_column
from bcaller.formats.vcf.reader import VcfReader
from bcaller.native.jit import Array

MAX_EXAMPLES = 500_000  # of more, a random share is kept

log = logging.getLogger(__name__)


def read_labelled(
    paths: Sequence[Path], source: Labelled, flanks: tuple[int, int], seed: int = 0
) -> tuple[Examples, list[Field]]:
    """The examples of all the files, and the caller's fields that their facts come from."""
    if source.calls and len(paths) > 1:
        raise InputError(source.calls, "goes with one labelled file", "give only that one")
    chance, share = np.random.default_rng(seed), 1.0
    parts: list[Examples] = []
    fields: list[Field] = []
    for path in paths:
        for part in _examples(path, source, flanks, fields):
            parts.append(part.take(chance.random(len(part)) < share))
            if sum(map(len, parts)) > MAX_EXAMPLES:
                parts, share = (
                    [each.take(chance.random(len(each)) < 0.8) for each in parts],
                    0.8 * share,
                )
    if not sum(map(len, parts)):
        raise InputError(
            paths[0], f"has no labelled {source.variants}", "check --variants, -r and -R"
        )
    if share < 1:
        log.info("using a random %.0f%% of the calls", 100 * share)
    examples = pooled(parts)
    if not sum(examples.flanks):
        raise InputError(paths[0], "has no bases on the side that is asked for", "check --side")
    return examples, sorted(set(fields))


def _examples(
    path: Path, source: Labelled, flanks: tuple[int, int], fields: list[Field]
) -> Iterator[Examples]:
    if not is_vcf(path):
        if source.regions or source.bed or source.calls:
            raise InputError(path, "is a table", "leave out -r, -R and --calls, which are for VCFs")
        yield from ContextTable(path).labelled(flanks)
        return
    if not source.fasta:
        raise InputError(path, "is a VCF", "give its FASTA with -f")
    reference, vcf = Reference(source.fasta), VcfReader(path)
    regions = select_regions(reference, source.regions, source.bed)
    if "QUERY" not in vcf.samples or not vcf.declares("FORMAT", "BD"):
        raise InputError(
            path,
            "has no labels (QUERY's FORMAT/BD)",
            "give the VCF from `bcaller evaluate` or hap.py",
        )
    column = vcf.samples.index("QUERY")
    if not source.calls:
        fields += (own := _query_fields(vcf, column))
        reader = CallReader(vcf, column, reference, source.variants, flanks)
        yield from (examples for examples, _ in _judged(reader, regions, own))
        return
    judged = list(_judged(CallReader(vcf, column, reference, source.variants, (0, 0)), regions, []))
    calls = VcfReader(source.calls)
    fields += (own := declared_fields(calls))
    reader = CallReader(
        calls, choose_sample(calls, source.sample, "--sample"), reference, source.variants, flanks
    )
    yield from _relabelled(reader, regions, own, judged) if judged else ()


def _query_fields(vcf: VcfReader, column: int) -> list[Field]:
    """The caller's fields. hap.py can merge in the truth's, which show where there is no call."""
    fields, seen = declared_fields(vcf), set()
    for records in vcf:
        sample, genotypes = sample_column(records, column)
        rows = np.flatnonzero(genotypes.equals("./.") | genotypes.equals("."))
        everywhere, alone = (
            Cells(records, each, sample) for each in (np.arange(len(records)), rows)
        )
        fields = [field for field in fields if field.kind == "FORMAT" or not _present(alone, field)]
        seen |= {field for field in fields if field not in seen and _present(everywhere, field)}
    return [field for field in fields if field in seen]


def _present(cells: Cells, field: Field) -> bool:
    if field.number == "0":
        return bool(cells.flag(field.key).any())
    text = cells.text(field.kind, field.key)
    return bool(((text.lengths > 0) & ~text.equals(".")).any())


def _judged(
    reader: CallReader, regions: Regions | None, fields: Sequence[Field]
) -> Iterator[tuple[Examples, Array]]:
    """The true and false calls, with the keys of their alleles."""
    for records, contig, inside in reader.pieces(regions):
        _, keys, examples, cells = reader.find(records, contig, inside, fields)
        decisions, quality = cells.text("FORMAT", "BD"), cells.text("FORMAT", "QQ").numbers()
        # The QUAL column is the truth's, or the greater of the two, in some tools' files.
        facts = (
            {**examples.facts, QUAL: quality.astype(np.float32)}
            if reader.vcf.declares("FORMAT", "QQ")
            else examples.facts
        )
        examples = replace(examples, facts=facts, wrong=decisions.equals("FP"))
        judged = examples.labels | decisions.equals("TP")
        yield examples.take(judged), keys[judged]


def _identities(examples: Examples, keys: Array) -> Array:
    assert examples.places is not None
    return keys ^ (examples.places >> 32) * 0x1E3779B97F4A7C15


def _relabelled(
    reader: CallReader,
    regions: Regions | None,
    fields: Sequence[Field],
    judged: list[tuple[Examples, Array]],
) -> Iterator[Examples]:
    """The caller's records whose alleles the comparison judged."""
    identities = np.concatenate([_identities(*each) for each in judged])
    false = np.unique(identities[np.concatenate([examples.labels for examples, _ in judged])])
    identities, matched = np.unique(identities), 0

    def among(known: Array, own: Array) -> Array:
        return known.searchsorted(own, "right") > known.searchsorted(own)

    for records, contig, inside in reader.pieces(regions):
        _, keys, examples, _ = reader.find(records, contig, inside, fields)
        own = _identities(examples, keys)
        examples = replace(examples, wrong=among(false, own)).take(among(identities, own))
        matched += len(examples)
        yield examples
    if 2 * matched < len(identities):
        raise InputError(
            reader.vcf.path,
            f"has only {matched:,} of the {len(identities):,} labelled calls",
            "give the VCF that was compared",
        )
