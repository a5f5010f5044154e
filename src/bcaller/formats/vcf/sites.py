"""VCF sites without genotypes: their spelling, and the normalized alleles behind it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome import alleles as allele_format
from bcaller.formats.genome.alleles import ALLELE, key_site, plain, spell, vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.scattered import normalize_all
from bcaller.formats.tables.text import Text, concat, numerals, stack, where
from bcaller.native.jit import Array

# Keys of ALTs that are no allele of ours.
UNDER_DELETION = -1  # `*`
UNUSABLE = -2  # symbolic, too long, or at an N
ANY_OTHER = -3  # `<*>`

MAX_ALTS = 500  # in one record; its PL grows with the square of this


def spread(firsts: Array, sizes: Array) -> Array:
    """The indexes first, first + 1, ... for `size` steps, for each pair in turn."""
    return np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


@dataclass(frozen=True)
class Sites:
    """Records of one contig, in order of position. `alts` and `alleles` have a row for each ALT."""

    positions: Array  # POS, 0-based
    ids: Text
    refs: Text
    sizes: Array  # how many ALTs each has
    alts: Text
    alleles: Array

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def firsts(self) -> Array:
        """Where each site's ALTs begin."""
        return np.cumsum(self.sizes) - self.sizes

    def __getitem__(self, chosen: Array) -> "Sites":
        alts = spread(self.firsts[chosen], self.sizes[chosen])
        own = self.positions[chosen], self.ids[chosen], self.refs[chosen], self.sizes[chosen]
        return Sites(*own, self.alts[alts], self.alleles[alts])

    def between(self, start: int, end: int) -> "Sites":
        return self[np.arange(*np.searchsorted(self.positions, [start, end]))]

    def split(self) -> "Sites":
        """A site for each ALT."""
        owners = np.repeat(np.arange(len(self)), self.sizes)
        own = self.positions[owners], self.ids[owners], self.refs[owners]
        return Sites(*own, np.ones(len(owners), np.int64), self.alts, self.alleles)

    def with_alt(self, chosen: Array, text: str, key: int) -> "Sites":
        """The same sites, the chosen ones with one more ALT."""
        places = np.cumsum(self.sizes)[chosen]
        order = np.insert(np.arange(len(self.alleles)), places, len(self.alleles))
        alleles = np.concatenate([self.alleles, np.zeros(1, ALLELE)], dtype=ALLELE)
        alleles["key"][-1] = key
        alts = stack([self.alts, Text.of([text])])[order]
        return Sites(self.positions, self.ids, self.refs, self.sizes + chosen, alts, alleles[order])

    def columns(self, contig_name: str) -> Text:
        """CHROM to ALT."""
        alts = self.alts.join(self.sizes, ",")
        return concat(
            contig_name,
            "\t",
            numerals(self.positions + 1),
            "\t",
            self.ids,
            "\t",
            self.refs,
            "\t",
            alts,
        )


def merge_sites(parts: Sequence[Sites]) -> Sites:
    """Sites of one contig from several parts, in order of position."""
    parts = parts or [_no_sites()]
    merged = Sites(
        np.concatenate([part.positions for part in parts]),
        stack(part.ids for part in parts),
        stack(part.refs for part in parts),
        np.concatenate([part.sizes for part in parts]),
        stack(part.alts for part in parts),
        np.concatenate([part.alleles for part in parts], dtype=ALLELE),
    )
    return merged[np.argsort(merged.positions, kind="stable")]


def _no_sites() -> Sites:
    text, numbers = Text.of([]), np.empty(0, np.int64)
    return Sites(numbers, text, text, numbers, text, np.empty(0, ALLELE))


def lone_sites(reference: Reference, contig: int, records: Array) -> Sites:
    """A site for each allele, in the order given."""
    ones, (refs, alts) = np.ones(len(records), np.int64), spell(reference, contig, records)
    return Sites(vcf_positions(records), where(ones > 0, ".", ""), refs, ones, alts, plain(records))


def group_alleles(reference: Reference, contig: int, records: Array, real: Array) -> Sites:
    """Sites for alleles in key order. Indels at one POS share a site, and so do substitutions.

    A site whose POS lies in a deletion among the `real` alleles also gets the ALT `*`.
    """
    if not len(records):
        return _no_sites()
    alleles = plain(records)
    positions = vcf_positions(alleles)
    firsts = np.flatnonzero(np.diff(key_site(alleles["key"]), prepend=-1))
    sizes = np.diff(firsts, append=len(alleles))
    ends = np.maximum.reduceat(positions + spell(reference, contig, alleles)[0].lengths, firsts)
    refs, alts = spell(reference, contig, alleles, np.repeat(ends, sizes))
    ids = where(np.ones(len(firsts), np.bool_), ".", "")
    sites = Sites(positions[firsts], ids, refs[firsts], sizes, alts, alleles)
    deletions = alleles[real & (alleles["inserted"] == 0) & (alleles["position"] > 0)]
    reached = np.maximum.accumulate(np.r_[0, deletions["position"] + deletions["deleted"]])
    covered = (
        reached[np.searchsorted(deletions["position"], sites.positions, "right")] > sites.positions
    )
    sites = sites.with_alt(covered, "*", UNDER_DELETION)
    return sites[np.argsort(sites.positions, kind="stable")]


def parse_sites(
    reference: Reference,
    contig: int,
    positions: Array,
    columns: tuple[Text, Text, Text],
    source: object,
) -> Sites:
    """Sites from the ID, REF and ALT columns of a VCF, which keep their spelling."""
    ids, refs, joined = columns
    alts, sizes = joined.split(",")
    if sizes.max(initial=0) > MAX_ALTS:
        raise InputError(
            source,
            f"the record at {reference.names[contig]}:{positions[sizes.argmax()] + 1} "
            f"has more than {MAX_ALTS} ALTs",
            "split it with `bcftools norm -m -any`",
        )
    site_of = np.repeat(np.arange(len(positions)), sizes)
    alleles, status = normalize_all(reference, contig, positions[site_of], refs[site_of], alts)
    if (wrong := status == allele_format.WRONG_REF).any():
        site = site_of[wrong.argmax()]
        raise InputError(
            source,
            f"REF {refs.string(site)[:20]} at {reference.names[contig]}:{positions[site] + 1} "
            f"is not what {reference.path} has there",
            "use files from the same genome build",
        )
    alleles["key"][status != allele_format.USABLE] = UNUSABLE
    alleles["key"][alts.equals("*")] = UNDER_DELETION
    return merge_sites([Sites(positions, ids, refs, sizes, alts, alleles)])
