"""The annotated VCF, in the GA4GH benchmarking form that hap.py writes."""

import functools
import re
from collections.abc import Iterator

import numpy as np

from bcaller.evaluate.compare import DECISIONS, MATCHES, ZYGOSITIES, Comparison, Side, pair_up
from bcaller.evaluate.edits import TAGS
from bcaller.formats.genome.reference import Reference
from bcaller.formats.io import bgzf
from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.formats.vcf.reader import VcfReader
from bcaller.formats.vcf.writer import header_text
from bcaller.native.jit import Array
from bcaller.parallel import Workers

LINES_AT_ONCE = 1 << 14
_FIELDS = {
    "GT": "Genotype",
    "BD": "Decision: TP, FP, FN, UNK (outside the confident regions) or N (filtered)",
    "BK": "Kind of match: gm (genotype), am (allele only) or lm (only nearby)",
    "BI": "Subtypes: ti, tv, or insertion, deletion or complex change by length",
    "BVT": "Variant type: SNP, INDEL or NOCALL",
    "BLT": "Genotype type: het, homalt, hetalt or nocall",
    "QQ": "QUAL of the call, or the lowest among the calls that match this truth record",
}
_ABSENT = "./.:.:.:.:NOCALL:nocall:."
_DEFINITION = re.compile(r"##(INFO|FORMAT|FILTER|ALT)=<ID=([^,>]+)")


def header(reference: Reference, query: VcfReader) -> str:
    """Defines our fields, and the query's own, which its records keep."""
    definitions = [
        f"FORMAT=<ID={name},Number={'.' if name == 'BI' else 1},"
        f'Type={"Float" if name == "QQ" else "String"},Description="{meaning}">'
        for name, meaning in _FIELDS.items()
    ]
    ours = {("FILTER", "PASS"), *(("FORMAT", name) for name in _FIELDS)}
    for line in query.header_lines:
        if (found := _DEFINITION.match(line)) and found.groups() not in ours:
            definitions.append(line[2:])
    return header_text(reference, definitions, ["TRUTH", "QUERY"])


def annotated_blocks(
    name: str, comparison: Comparison, query: VcfReader, workers: Workers
) -> Iterator[bytes]:
    """One contig's lines, sorted and compressed."""
    clashes = [field for field in _FIELDS if field != "GT" and query.declares("FORMAT", field)]
    positions, truth_rows, query_rows = _lay_out(comparison.truth, comparison.query)

    def render(start: int) -> bytes:
        part = slice(start, start + LINES_AT_ONCE)
        truth, calls = (
            _Columns(side, rows[part], clashes)
            for side, rows in ((comparison.truth, truth_rows), (comparison.query, query_rows))
        )
        lines = concat(
            f"{name}\t",
            numerals(positions[part] + 1),
            "\t",
            calls.site,
            truth.site.only(~calls.present),
            "\t" + ":".join(_FIELDS),
            calls.other_keys,
            "\t",
            *truth.sample(numerals(truth.verdicts["qual"], 6)),
            "\t",
            *calls.sample(calls.qual),
            calls.other_values,
            "\n",
        )
        return bgzf.compress(lines.data.data, level=1)

    return workers.map(render, range(0, len(positions), LINES_AT_ONCE))


def _lay_out(truth: Side, query: Side) -> tuple[Array, Array, Array]:
    """Each line's position, truth row and query row (-1 for none).

    Two records share a line if they have the same POS, REF and ALT, so neither is respelled.
    """
    rows = [np.flatnonzero(side.verdicts["reported"]) for side in (truth, query)]
    positions, keys = [], []
    for side, each in zip((truth, query), rows, strict=True):
        positions.append(side.calls.records["position"][each])
        keys.append(positions[-1] << 16 | side.verdicts["tags"][each])
    in_truth, in_query = pair_up(*keys)
    same = _alleles(truth, rows[0][in_truth]).equals(_alleles(query, rows[1][in_query]))
    partners = np.full(len(rows[1]), -1)
    partners[in_query[same]] = rows[0][in_truth[same]]
    alone = np.delete(np.arange(len(rows[0])), in_truth[same])
    position = np.concatenate([positions[0][alone], positions[1]])
    order = np.argsort(position, kind="stable")
    truth_rows = np.concatenate([rows[0][alone], partners])
    query_rows = np.concatenate([np.full(len(alone), -1), rows[1]])
    return position[order], truth_rows[order], query_rows[order]


def _alleles(side: Side, rows: Array) -> Text:
    """The REF and ALT columns."""
    _, refs, alts, _ = side.calls.text("line", rows).fields("\t", 4)
    return Text(refs.data, refs.starts, alts.ends)


@functools.cache
def _vocabulary() -> tuple[Text, Text, Text]:
    decisions = Text.of(f":{decision}:{match}:" for decision in DECISIONS for match in MATCHES)
    subtypes = Text.of(
        ",".join(tag for bit, tag in enumerate(TAGS) if tags >> bit & 1)
        for tags in range(1 << len(TAGS))
    )
    types = Text.of(f":{kind}:{zygosity}:" for kind in ("SNP", "INDEL") for zygosity in ZYGOSITIES)
    return decisions, subtypes, types


class _Columns:
    """One file's part of some lines. Each text is empty where the file has no record."""

    def __init__(self, side: Side, rows: Array, clashes: list[str]) -> None:
        self.present = rows >= 0
        self.verdicts = np.zeros(len(rows), side.verdicts.dtype)
        self.verdicts[self.present] = side.verdicts.take(rows[self.present])
        records = side.calls.records.take(rows[self.present])
        starts, ends, lengths = np.zeros((3, len(rows)), np.int64)
        starts[self.present], ends[self.present] = records["line"].T
        lengths[self.present] = records["site_length"]
        self.site = Text(side.calls.data, starts, starts + lengths)
        self.qual = self.site.fields("\t", 5)[3]
        _, keys, values = Text(side.calls.data, self.site.ends, ends).fields("\t", 3)
        if clashes:
            keys, values = _without(keys, values, clashes)
        self._genotype = values.fields(":", 2)[0]
        self.other_keys = Text(keys.data, keys.fields(":", 2)[0].ends, keys.ends)
        self.other_values = Text(values.data, self._genotype.ends, values.ends)

    def sample(self, qual: Text) -> list[Text]:
        decisions, subtypes, types = _vocabulary()
        verdicts = self.verdicts
        labels = (
            decisions[verdicts["decision"] * len(MATCHES) + verdicts["match"]],
            subtypes[verdicts["tags"]],
            types[verdicts["is_indel"] * len(ZYGOSITIES) + verdicts["zygosity"]],
        )
        last = where(self.present, qual, _ABSENT)
        return [self._genotype, *(label.only(self.present) for label in labels), last]


def _without(keys: Text, values: Text, names: list[str]) -> tuple[Text, Text]:
    """FORMAT and sample columns with these fields taken out."""
    each_key, key_counts = keys.split(":")
    wanted = ~np.any([each_key.equals(name) for name in names], axis=0)
    first_key = np.cumsum(key_counts) - key_counts
    each_value, value_counts = values.split(":")
    first_value = np.cumsum(value_counts) - value_counts
    key_of_value = np.arange(len(each_value)) + np.repeat(first_key - first_value, value_counts)
    kept = wanted.take(key_of_value, mode="clip")
    return (
        each_key[wanted].join(np.add.reduceat(wanted, first_key, dtype=np.int64), ":"),
        each_value[kept].join(np.add.reduceat(kept, first_value, dtype=np.int64), ":"),
    )
