"""The prior file: its layout (see docs/prior.md) and its reader."""

import weakref
from contextlib import AbstractContextManager
from functools import cached_property
from typing import NamedTuple

import h5py
import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import ALLELE, ALLELE_FIELDS
from bcaller.formats.genome.genetic_map import MAP_POINT, interpolate
from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.io.remote import Location, Url
from bcaller.formats.io.stored import refusing
from bcaller.native.jit import Array
from bcaller.prior.coverage import USUAL_HETEROZYGOSITY, Coverage, completeness, is_snp
from bcaller.prior.table import TableReader

FORMAT = "bcaller-prior"
VERSION = 2
RATE_FLOOR = 1.1e-8
DEFAULT_HETEROZYGOSITY, DEFAULT_NOVELTY = 1e-3, 0.05

# Where an allele's AC and AN come from, least trusted first.
LISTED, FREQUENCY, COUNTED = range(3)

POOLED = 0  # in place of a source: the sources' own entries are in the table of listings

ENTRY_COLUMNS = {"basis": "u1", "count": "<f4", "total": "<f4", "source": "<u4"}
# An allele with one source's counts, while a prior is built.
ENTRY = np.dtype([*ALLELE_FIELDS, *ENTRY_COLUMNS.items()], align=True)
WINDOW_COLUMNS = {"start": "<i4"} | {
    f"{kind}_{sum_of}": "<f8" for kind in ("snp", "indel") for sum_of in ("sites", "count", "total")
}

_STRETCH, _STRETCHES_KEPT = 1 << 18, 32  # coverage is judged on a fixed grid, whatever the shard
_SITE = np.dtype(
    [("key", "<i8"), ("position", "<i4"), ("deleted", "<i2"), ("inserted", "<i2")]
    + [(name, ENTRY_COLUMNS[name]) for name in ("basis", "count", "total")],
    align=True,
)
# The most that a person is taken to be heterozygous for an allele that is only listed. It is about
# right for lists of rare alleles, which a higher value harms (benchmarks/prior_sources.py).
_LISTED_RATE = 2e-3

_PROBED_PLACES = 6
_PROBES_A_PLACE = 64
_PROBED_BASES = 20_000
_TOLERATED_MISFIT = 0.1  # a patch release changes a few bases; another sequence, three in four


class Known(NamedTuple):
    alleles: Array  # ALLELE, unique and sorted by key
    counts: Array  # AC, float32
    totals: Array  # AN, float32


class Panel(NamedTuple):
    alleles: Array  # ALLELE, unique and sorted by key
    bits: Array  # uint8 [allele, byte]; haplotype h is bit h % 8 of byte h // 8
    counts: Array  # haplotypes with each allele, int64
    haplotypes: int


class Local(NamedTuple):
    """What is known around each position. Factors are 1 for an average base."""

    snp_factor: Array
    indel_factor: Array
    totals: Array  # the AN behind the window; 0 where no source looked


class Support(NamedTuple):
    """What the sources say of each of some alleles."""

    counts: Array  # AC and AN; both 0 where no source gives a frequency
    totals: Array
    completeness: Array  # from 0 to 1: how sure it is that they would have it, were it common
    listed_rates: Array  # the chance of being heterozygous for one that is only listed, else 0
    lacks_fixed: Array  # 1 where they list no allele that everyone has


class _Stretch:
    def __init__(self, sites: Array) -> None:
        is_listed = sites["basis"] == LISTED
        self._coverage = Coverage(sites.compress(~is_listed))
        self._keys = np.append(sites["key"], np.iinfo(np.int64).max)
        # The nominal AN must not make the frequencies of a few people look sure.
        shrunk = np.minimum(self._coverage.resolution / sites["total"], 1)
        weights = np.where(sites["basis"] == FREQUENCY, shrunk, ~is_listed)
        # A list cannot hold more variants than a person has, as one of every possible SNP would.
        kinds = is_snp(sites).astype(np.intp)
        extent = np.ptp(sites["position"]) + 1 if len(sites) else 0
        shares = USUAL_HETEROZYGOSITY * extent / np.maximum(np.bincount(kinds, minlength=2), 1)
        rates = np.minimum(shares[kinds], _LISTED_RATE) * is_listed
        self._values = np.array([sites["count"] * weights, sites["total"] * weights, rates], "f4")

    def support(self, alleles: Array) -> Support:
        places = np.searchsorted(self._keys, alleles["key"])
        found = self._keys[places] == alleles["key"]
        values = np.zeros((3, len(alleles)))
        values[:, found] = self._values[:, places[found]]
        counts, totals, rates = values
        lacks_fixed = np.full(len(alleles), self._coverage.lacks_fixed)
        return Support(counts, totals, self._coverage.completeness(alleles), rates, lacks_fixed)


def row_bytes(haplotypes: int) -> int:
    """Rows of bits are padded to whole 64-bit words."""
    return -(-haplotypes // 64) * 8


class Prior:
    """A prior file, its contigs numbered as in `reference`. Safe to share among threads.

    Only a part that is about to be merged may be empty.
    """

    def __init__(self, path: Location, reference: Reference, *, may_be_empty: bool = False) -> None:
        self.path = path
        with self._reading():
            # The file never changes once it has its name, and cluster file systems lack locks.
            source = path.open("rb") if isinstance(path, Url) else path
            self._file = file = h5py.File(source, "r", locking=False)
            weakref.finalize(self, file.close)  # a remote one that is left open crashes at exit
            self._check_format()
            self.window = int(file.attrs["window"])
            self.identity = str(file.attrs["identity"])
            self.tally = {name: int(count) for name, count in file["tally"].attrs.items()}
            self.substitution = _row_shares(file["substitutions"][:])
            self.ancestry = str(file.attrs["ancestry"])
            self.heterozygosity = float(file["rates"].attrs["heterozygosity"])
            self.novelty = float(file["rates"].attrs["novelty"])
            self.triplets: Array = file["rates/triplets"][:]
            self._alleles = TableReader(file["alleles"])
            # A prior of lists alone stores these defaults, which measure nothing.
            is_list = (self.heterozygosity, self.novelty) == (
                DEFAULT_HETEROZYGOSITY,
                DEFAULT_NOVELTY,
            )
            self.completeness = 0.0 if is_list else completeness(self.heterozygosity)
            self._allele_rows = self._alleles.contig_rows
            self.has_haplotypes = "panel" in file
            self._window_rows = file["windows/contig_rows"][:]
            names = file["contigs/name"].asstr()[:].tolist()
            lengths = file["contigs/length"][:].tolist()
            numbers = reference.match(dict(zip(names, lengths, strict=True)), path)
            filled = np.flatnonzero(np.diff(self._allele_rows)).tolist()
            self._own = {numbers[name]: own for own, name in enumerate(names) if name in numbers}
            self._stored = {numbers[names[own]]: own for own in filled if names[own] in numbers}
            if not self._stored and not may_be_empty:
                if filled:
                    raise reference.mismatch([names[own] for own in filled], path)
                raise InputError(path, "holds no alleles", "build it where the panel has variants")
            self._check_bases(reference)
        self._windows: dict[int, tuple[Array, Array]] = {}
        self._rates: dict[int, list[tuple[Array, Array, Array]]] = {}
        self._maps: dict[int, Array] = {}
        self._stretches: dict[Span, _Stretch] = {}

    @property
    def contigs(self) -> list[int]:
        """The contigs that have any allele."""
        return sorted(self._stored)

    def known(self, span: Span) -> Known:
        """The alleles whose `position` is in the span."""
        with self._reading():
            rows, alleles = self._alleles.read(*self._place(span))
            return Known(alleles, self._alleles["count"][rows], self._alleles["total"][rows])

    def support(self, contig: int, alleles: Array) -> Support:
        """For any ALLELE records, known or not."""
        stretches, found = (
            alleles["position"] // _STRETCH,
            np.zeros((len(Support._fields), len(alleles))),
        )
        for number in np.unique(stretches).tolist():
            rows = stretches == number
            found[:, rows] = self._stretch(contig, number).support(alleles.compress(rows))
        return Support(*found)

    def _stretch(self, contig: int, number: int) -> _Stretch:
        span = Span(contig, number * _STRETCH, (number + 1) * _STRETCH)
        if (stretch := self._stretches.get(span)) is None:
            with self._reading():
                stretch = _Stretch(self._alleles.read(*self._place(span), _SITE)[1])
            if len(self._stretches) >= _STRETCHES_KEPT:
                self._stretches.clear()
            self._stretches[span] = stretch
        return stretch

    def entries(self, span: Span) -> Array:
        """Each source's ENTRY records, to build another prior from."""
        with self._reading():
            entries = self._alleles.read(*self._place(span), ENTRY)[1]
            if (entries["source"] != POOLED).all():
                return entries
            listings = TableReader(self._file["listings"]).read(*self._place(span), ENTRY)[1]
            return np.concatenate([entries[entries["source"] != POOLED], listings], dtype=ENTRY)

    def panel(self, span: Span) -> Panel:
        """The panel's alleles whose `position` is in the span, and who has them."""
        own = self._own.get(span.contig)
        if own is None or not self.has_haplotypes:
            return Panel(np.zeros(0, ALLELE), np.zeros((0, 0), np.uint8), np.zeros(0, np.int64), 0)
        with self._reading():
            table, haplotypes, origins = self._panel
            rows, alleles = table.read(*self._place(span))
            width = row_bytes(int(haplotypes[own]))
            first = origins[own] + (rows.start - table.contig_rows[own]) * width
            bits = table["bits"][first : first + len(alleles) * width].reshape(len(alleles), width)
            return Panel(alleles, bits, table["count"][rows].astype(np.int64), int(haplotypes[own]))

    @cached_property
    def _panel(self) -> tuple[TableReader, Array, Array]:
        """The table, and each contig's number of haplotypes and first byte."""
        table, haplotypes = TableReader(self._file["panel"]), self._file["panel/haplotypes"][:]
        sizes = np.diff(table.contig_rows) * row_bytes(haplotypes)
        return table, haplotypes, np.cumsum(sizes) - sizes

    def panel_people(self, contig: int) -> tuple[int, Array] | None:
        """The source of a contig's panel, and which of its people have two haplotypes."""
        own = self._own.get(contig)
        with self._reading():
            if f"panel/diploid/{own}" not in self._file:
                return None
            return int(self._file["panel/source"][own]), self._file[f"panel/diploid/{own}"][:] > 0

    def centimorgans(self, contig: int, positions: Array) -> Array:
        """Places on the genetic map, which never fall. With no map, 1 cM a Mb."""
        return interpolate(self.genetic_map(contig), positions)

    @property
    def mapped_contigs(self) -> list[int]:
        stored = set(self._file.get("maps", ()))
        return [contig for contig, own in self._own.items() if str(own) in stored]

    def genetic_map(self, contig: int) -> Array:
        if contig not in self._maps:
            with self._reading():
                stored = self._file.get(f"maps/{self._own.get(contig)}")
                self._maps[contig] = np.zeros(0, MAP_POINT) if stored is None else stored[:]
        return self._maps[contig]

    def _place(self, span: Span) -> tuple[int | None, int, int]:
        return self._own.get(span.contig), span.start, span.end

    @cached_property
    def coding(self) -> Regions:
        with self._reading():
            table = self._file["coding"][:]
        numbers = np.full(len(self._allele_rows), -1)
        numbers[list(self._own.values())] = list(self._own)
        table[:, 0] = numbers[table[:, 0]]
        return Regions(table[table[:, 0] >= 0])

    def local(self, contig: int, positions: Array) -> Local:
        """The rates of each position's window."""
        if contig not in self._rates:
            self._rates[contig] = self._read_rates(contig)
        positions = np.asarray(positions, np.int64)
        is_coding = self.coding.contains(contig, positions)
        found = np.zeros((len(Local._fields), len(positions)))
        for kind, (starts, ends, values) in enumerate(self._rates[contig]):
            chosen = np.flatnonzero(is_coding == kind)
            rows = np.searchsorted(starts, positions[chosen], "right")
            found[:, chosen] = values[:, rows * (positions[chosen] < ends[rows])]
        return Local(*found)

    def _read_rates(self, contig: int) -> list[tuple[Array, Array, Array]]:
        """Windows outside and inside coding regions. Ends and values begin with the background."""
        with self._reading():
            group = self._file["rates"]
            rows = slice(*self._rows_of(contig, group["contig_rows"][:]))
            starts, ends, coding, *values = (
                group[name][rows]
                for name in ("start", "end", "coding", "snp_factor", "indel_factor", "total")
            )
            backgrounds = np.vstack([group["backgrounds"][:], np.zeros(2)])
        return [
            (
                starts[coding == kind].astype(np.int64),
                np.append(0, ends[coding == kind]),
                np.column_stack([backgrounds[:, kind], np.array(values)[:, coding == kind]]),
            )
            for kind in (0, 1)
        ]

    def mutation_rates(self, contig: int, positions: Array) -> Array:
        """P_mut of each position's window: its sum of AC over its size times its mean AN."""
        if contig not in self._windows:
            self._windows[contig] = self._read_windows(contig)
        starts, rates = self._windows[contig]
        wanted = np.asarray(positions, np.int64) // self.window * self.window
        rows = np.searchsorted(starts, wanted)
        return np.where(starts[rows] == wanted, rates[rows], RATE_FLOOR)

    def _read_windows(self, contig: int) -> tuple[Array, Array]:
        """The windows that have alleles, then one past every position."""
        rows = slice(*self._rows_of(contig, self._window_rows))
        with self._reading():
            table = {name: self._file["windows"][name][rows] for name in WINDOW_COLUMNS}
        sites, count, total = (
            table[f"snp_{name}"] + table[f"indel_{name}"] for name in ("sites", "count", "total")
        )
        rates = np.maximum(count / (self.window * total / sites), RATE_FLOOR)
        return np.append(table["start"], np.int64(1 << 62)), np.append(rates, RATE_FLOOR)

    def _rows_of(self, contig: int, edges: Array) -> tuple[int, int]:
        own = self._stored.get(contig)
        return (0, 0) if own is None else (int(edges[own]), int(edges[own + 1]))

    def _check_format(self) -> None:
        if str(self._file.attrs.get("format")) != FORMAT:
            raise InputError(self.path, "is not a prior", "build one with `bcaller prior`")
        if (version := self._file.attrs["version"]) > VERSION:
            raise InputError(
                self.path,
                f"has format version {version}, newer than this BCaller's {VERSION}",
                "upgrade BCaller, or build the prior again",
            )

    def _check_bases(self, reference: Reference) -> None:
        """Compare a few runs of alleles, spread over the file, with the FASTA."""
        contigs = self.contigs
        fits: list[bool] = []
        for place in range(_PROBED_PLACES if contigs else 0):
            which, part = divmod(place * len(contigs), _PROBED_PLACES)
            first, last = self._rows_of(contigs[which], self._allele_rows)
            first += (last - first) * part // _PROBED_PLACES
            rows = slice(first, min(first + _PROBES_A_PLACE, last))
            positions = self._alleles["position"][rows]
            origin = int(positions[0])
            near = positions - origin < _PROBED_BASES
            bases = reference.fetch(contigs[which], origin, origin + _PROBED_BASES)
            bases = bases[positions[near] - origin]
            stored = self._alleles["reference_base"][rows][near]
            fits += (bases == stored)[(bases != N) & (stored != N)].tolist()
        if fits.count(False) > _TOLERATED_MISFIT * len(fits):
            raise InputError(
                self.path,
                f"was built on another sequence than {reference.path}",
                "build the prior again with this FASTA",
            )

    def _reading(self) -> AbstractContextManager[None]:
        cause = "is not a prior, or is truncated or corrupt"
        remedy = "copy it again, or build one with `bcaller prior`"
        return refusing(InputError(self.path, cause, remedy), RuntimeError)


def _row_shares(substitutions: Array) -> Array:
    """A base that was never seen to change is taken to become each other one equally often."""
    seen = substitutions.any(axis=1, keepdims=True)
    counts = np.where(seen, substitutions, 1 - np.eye(4))
    return counts / counts.sum(axis=1, keepdims=True)
