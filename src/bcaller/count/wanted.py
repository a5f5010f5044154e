"""The alleles that get evidence whatever the reads show: the prior's, and those asked for."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from bcaller.formats.genome.alleles import MAX_SHIFT
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.tables.records import take
from bcaller.formats.vcf.reader import VcfReader
from bcaller.formats.vcf.sites import Sites, merge_sites, parse_sites
from bcaller.haplotypes.candidates import COMMON, NOTHING_WANTED, Search, Wanted
from bcaller.haplotypes.loci import candidate_bounds
from bcaller.haplotypes.rows import KNOWN, REQUESTED
from bcaller.native.jit import Array

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior

_COMMON_FREQUENCY = 0.005
_REACH = MAX_SHIFT - candidate_bounds(0, 0, Search())[0]  # of a record's POS, to bear on a span
DISCOVERED = "bcaller_alleles=discovered"  # in the header of what `bcaller alleles` writes


class Requests:
    """The records of a VCF that lie in or near `regions` (anywhere, if None)."""

    def __init__(self, path: Path, reference: Reference, regions: Regions | None) -> None:
        reader = VcfReader(path)
        reference.match(reader.contigs, path)
        self.discovered = f"##{DISCOVERED}" in reader.header_lines
        near = (regions or Regions.whole(reference)).widened(reference, _REACH)
        extents = {span.contig: (span.start, span.end) for span in near.cells(1 << 31)}
        names = {name: reference.find(name) for name in reader.indexed_contigs() or ()}
        ranges = {name: extents[contig] for name, contig in names.items() if contig in extents}
        matched = any(each is not None for each in names.values())
        parts, absent = defaultdict(list), []
        for records in reader.records(None if regions is None else ranges, genotypes=False):
            contig = reference.find(records.contig)
            if contig is None:
                absent.append(records.contig)
                continue
            matched = True
            off_the_end = records.positions >= reference.lengths[contig]
            kept = near.contains(contig, records.positions) | off_the_end
            columns = (records.ids[kept], records.refs[kept], records.alts[kept])
            parts[contig].append(
                parse_sites(reference, contig, records.positions[kept], columns, path)
            )
        if absent and (regions is None or not matched):
            raise reference.mismatch(dict.fromkeys(absent), path)
        self._sites = {contig: merge_sites(pieces) for contig, pieces in parts.items()}
        self.contigs = sorted(self._sites)

    def within(self, span: Span) -> Sites:
        """The records whose POS is in the span."""
        sites = self._sites.get(span.contig)
        return merge_sites([]) if sites is None else sites.between(span.start, span.end)

    def alleles_for(self, span: Span) -> Array:
        """The alleles that may matter to counting the span."""
        return self.within(Span(span.contig, span.start - _REACH, span.end + _REACH)).alleles


def wanted_alleles(
    span: Span, search: Search, prior: "Prior | None", requested: Array | None
) -> Wanted:
    """What `Counter.count` needs for a span. `requested` may be in any order."""
    wanted = NOTHING_WANTED
    if prior:
        start, end = candidate_bounds(span.start, span.end, search)
        alleles, counts, totals = prior.known(Span(span.contig, max(start, 0), end))
        wanted = Wanted.of(alleles, KNOWN | COMMON * (counts >= _COMMON_FREQUENCY * totals))
    if requested is None:
        return wanted
    return wanted.with_others(Wanted.of(take(requested, requested["key"] >= 0), REQUESTED))
