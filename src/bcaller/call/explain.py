"""`bcaller explain`: why a position was called as it was."""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bcaller.call.reads_shown import NEAR, Witnesses, witnesses
from bcaller.call.run import CallJob, open_cohort
from bcaller.call.sources import ReadsSource
from bcaller.errors import InputError
from bcaller.evidence.schema import KNOWN, PLAIN, REALIGNED, ROBUST
from bcaller.formats.genome.alleles import spell, vcf_positions
from bcaller.formats.genome.reference import BASES, N
from bcaller.formats.io.remote import Location
from bcaller.formats.vcf.sites import Sites
from bcaller.models.genotype.chunk import Chunk
from bcaller.models.genotype.header import FILTERS
from bcaller.models.genotype.records import FILTER_NAMES
from bcaller.models.genotype.site_calls import block_at
from bcaller.native.jit import Array
from bcaller.parallel import Workers

_PAIRS_SHOWN = 8


def explain(place: str, path: Location, job: CallJob, reads_shown: int) -> str:
    """An account of one position (`contig:position`) of one sample's reads or counts."""
    with Workers(job.threads) as workers:
        cohort, owned = open_cohort([path], replace(job, regions=(place,)), workers, complete=True)
    if owned.bases != 1:
        raise InputError(f"position {place}", "is not one position", "write contig:position")
    ((contig, position, _),), (source,) = owned, cohort.sources
    chunk = Chunk(cohort, owned)
    chunk.genotype(None)
    base = int(cohort.reference.fetch(contig, position, position + 1)[0])
    name = cohort.reference.names[contig]
    lines = [f"{source.profile.sample} at {name}:{position + 1}, reference {BASES[base]}"]
    if isinstance(source, ReadsSource):
        lines += _reads(witnesses(source.counter, contig, position), reads_shown)
    rows = chunk.genotypes[0].evidence.rows
    starts = vcf_positions(rows)
    reach = np.maximum(rows["repeat_length"], rows["deleted"]) + NEAR * (rows["repeat_unit"] > 0)
    touches = (starts <= position) & (position < rows["position"] + reach)
    for locus in np.unique(rows["locus"][touches]):
        lines += _locus(chunk, np.flatnonzero(rows["locus"] == locus))
    sites = chunk.called_sites()
    sites = sites[(sites.positions <= position) & (position < sites.positions + sites.refs.lengths)]
    verdict = _records(chunk, sites) if len(sites) else [_why_none(chunk, position, base, touches)]
    return "\n".join([*lines, "", "Verdict", *(f"  {line}" for line in verdict)])


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _listed(values: Iterable[str]) -> str:
    tally = Tally(value for value in values if value not in ("", "."))
    return ", ".join(f"{value} ({count})" for value, count in tally.most_common()) or "none"


def _reads(seen: Witnesses, shown: int) -> list[str]:
    lines = ["", f"Reads: {_listed(seen.fates.tolist())}"]
    lines += [f"  bases: {_listed(seen.bases.tolist())}"]
    lines += [f"  indels within {NEAR} bases: {_listed(seen.indels.tolist())}"]
    if len(seen.names) and shown:
        header = ("name", "strand", "MAPQ", "fate", "base", "quality", "indels")
        lines += ["", *_table(header, zip(*(each[:shown].tolist() for each in seen), strict=True))]
    if len(seen.names) > shown > 0:
        lines += [f"  and {len(seen.names) - shown} more; see --reads-shown"]
    return lines


def _locus(chunk: Chunk, indexes: Array) -> Iterator[str]:
    genotypes, frequencies = chunk.genotypes[0], chunk.samples[0].frequencies
    rows, calls = genotypes.evidence.rows[indexes], genotypes.calls[indexes]
    refs, alts = (each.tolist() for each in spell(chunk.cohort.reference, chunk.span.contig, rows))
    priors = -10 * np.log10(2 * chunk.samples[0].odds()[indexes, 1])
    how = "realigned" if rows["flags"][0] & REALIGNED else "as aligned"
    yield from ("", f"Alleles weighed together ({how}; counts are forward+reverse fragments)")
    yield from _table(
        ("", "allele", "ref", "alt", "panel AC/AN", "prior", "P(0, 1, 2 copies)"),
        (
            (
                f"a{number + 1}",
                f"{start + 1} {refs[number]}>{alts[number]}",
                *(
                    f"{row[side][::2].sum()}+{row[side][1::2].sum()}"
                    for side in ("ref_counts", "alt_counts")
                ),
                f"{frequencies.counts[index]:g}/{frequencies.totals[index]:g}"
                if row["flags"] & KNOWN
                else "-",
                f"{priors[number]:.1f}",
                " ".join(f"{share:.4f}" for share in calls["dosages"][number]),
            )
            for number, (index, row, start) in enumerate(
                zip(indexes, rows, vcf_positions(rows), strict=True)
            )
        ),
    )
    names = [
        "+".join(
            f"a{at + 1}" for at in np.flatnonzero(rows["carriers"] >> np.uint64(haplotype) & 1)
        )
        or "ref"
        for haplotype in range(rows["haplotypes"][0])
    ]
    seconds, firsts = np.tril_indices(len(names))
    pairs = slice(rows["pairs"][0], rows["pairs"][0] + len(firsts))
    costs, posteriors = genotypes.evidence.likelihoods[pairs], genotypes.posteriors[pairs]
    likeliest = {0, int(costs[:, PLAIN].argmin()), *np.argsort(-posteriors)[:_PAIRS_SHOWN].tolist()}
    yield ""
    yield from _table(
        ("haplotypes", "PL", "PL with artefacts", "posterior"),
        (
            (
                f"{names[firsts[pair]]} / {names[seconds[pair]]}",
                f"{costs[pair, PLAIN]:.0f}",
                f"{costs[pair, ROBUST] - costs[:, ROBUST].min():.0f}",
                f"{posteriors[pair]:.3g}",
            )
            for pair in sorted(likeliest, key=lambda pair: -posteriors[pair])
        ),
    )


def _records(chunk: Chunk, sites: Sites) -> Iterator[str]:
    calls = chunk.site_calls(sites)
    filters = chunk.annotate(sites, calls).filters
    for line, number in zip(chunk.lines(sites, calls).tolist(), filters, strict=True):
        yield line.rstrip()
        name = FILTER_NAMES[number]
        yield f"Filtered as {name}. {FILTERS[name]}." if number else "Called."


def _why_none(chunk: Chunk, position: int, base: int, touches: Array) -> str:
    genotypes, place = chunk.genotypes[0], np.array([position])
    (depth,), (confidence,) = block_at(genotypes.evidence.blocks, place)
    if base == N:
        return "No record: the reference is not A, C, G or T here."
    if not chunk.cohort.ploidies[0].at(chunk.span.contig, place)[0]:
        return "No record: a sample of this sex has no copy of this contig."
    if (genotypes.calls["copies"][touches] > 0).any() and depth:
        return "No record at this POS: the allele that was called is written at another, above."
    if not depth:
        return "No record: no usable read covers this position, so it has no genotype."
    if touches.any():
        return "No record: with the prior, the reference is the likeliest genotype."
    return (
        "No record: no other allele has enough good reads to be a candidate. "
        f"Its reference block has GQ {confidence} and MIN_DP {depth}."
    )
