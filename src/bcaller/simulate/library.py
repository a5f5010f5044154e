"""From molecules to the copies that are sequenced: spikes, damage, PCR families and UMIs."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.bam.building import as_rows
from bcaller.formats.genome.alleles import inserted_base, is_indel
from bcaller.formats.genome.reference import BASES, N
from bcaller.formats.tables.text import Text, concat
from bcaller.native.jit import Array, helper, kernel
from bcaller.simulate.chance import draw, exponential, kernel_state, uniform
from bcaller.simulate.molecules import INSERTED, Haplotype, copy_fragment
from bcaller.simulate.options import SimulationOptions
from bcaller.simulate.repeats import LONGEST_UNIT

FAMILY_SHAPE = 2  # of the gamma distribution of how well a strand amplifies
_SLIP_ROOM = 4 * LONGEST_UNIT  # bases that a copy may gain
_UNREAD, _READ, _CARRIED = range(3)  # what a molecule shows of a spike
_LETTERS = np.frombuffer(BASES.encode(), np.uint8)


class Copies(NamedTuple):
    """One fragment for each pair to be read. They lie end to end in `sequence`."""

    sequence: Haplotype
    starts: Array
    lengths: Array
    molecules: Array  # rows of those that `amplify` was given
    strands: Array  # 0 if read 1 is on the forward strand, else 1
    ranks: Array  # in the strand's family, from 0


def amplify(
    random: np.random.Generator,
    haplotype: Haplotype,
    starts: Array,
    lengths: Array,
    spikes: Array,
    origin: int,
    options: SimulationOptions,
) -> Copies:
    """Copies of the molecules at `starts`, which ascend. Adds to the counts in `spikes`."""
    families = _family_sizes(random, len(starts), options)
    sizes = families.ravel()
    family = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.arange(len(family)) - (np.cumsum(sizes) - sizes)[family]
    room = lengths[family // 2] + _SLIP_ROOM
    copies = Copies(
        _blank(int(room.sum())),
        *(np.cumsum(room) - room, np.zeros(len(family), np.int64), family // 2, family % 2, ranks),
    )
    scratch = (_blank(options.longest_fragment), _blank(options.longest_fragment).bases)
    rates = np.array(options.error_rates)
    state = kernel_state(random)
    molecules = (starts, lengths, families)
    _amplify(
        copies, haplotype, molecules, spikes, origin, options.read_length, rates, scratch, state
    )
    whole = copies.lengths >= options.read_length
    return Copies(copies.sequence, *(column[whole] for column in copies[1:]))


def read_umis(
    random: np.random.Generator, molecules: Array, strands: Array, options: SimulationOptions
) -> Text:
    """Each pair's RX tag. A duplex molecule has a UMI at each end, and read 1's comes first."""
    ends = 2 if options.umi == "duplex" else 1
    shape = (molecules.max(initial=0) + 1, ends, options.umi_length)
    true = random.integers(4, size=shape, dtype=np.uint8)
    codes = true[molecules[:, None], (strands[:, None] + np.arange(ends)) % ends]
    wrong = random.random(codes.shape) < options.umi_error
    codes[wrong] ^= random.integers(1, 4, wrong.sum(), dtype=np.uint8)
    first, *others = (as_rows(_LETTERS[codes[:, end]]) for end in range(ends))
    return concat(first, "-", *others) if others else first


def _family_sizes(random: np.random.Generator, count: int, options: SimulationOptions) -> Array:
    """Pairs read from each strand of each molecule: one, plus a negative binomial number."""
    sizes = np.ones((count, 2), np.int64)
    if options.umi != "none":
        chance = FAMILY_SHAPE / (FAMILY_SHAPE + options.family_size - 1)
        sizes += random.negative_binomial(FAMILY_SHAPE, chance, sizes.shape)
    lone = np.flatnonzero(random.random(count) >= options.share_with_both_strands)
    sizes[lone, random.integers(2, size=len(lone))] = 0
    return sizes


def _blank(size: int) -> Haplotype:
    """Room for a sequence, which does not slip."""
    return Haplotype(*(np.zeros(size, kind) for kind in (np.uint8, np.int32, np.uint8, np.float32)))


@kernel
def _amplify(
    copies: Copies,
    haplotype: Haplotype,
    molecules: tuple[Array, Array, Array],
    spikes: Array,
    origin: int,
    read_length: int,
    rates: Array,
    scratch: tuple[Haplotype, Array],
    state: Array,
) -> None:
    (starts, lengths, families), (molecule, undamaged) = molecules, scratch
    shown = np.zeros(len(spikes), np.uint8)
    copy = first = 0
    for row in range(len(starts)):
        start, length = starts[row], lengths[row]
        while first < len(spikes) and spikes[first]["position"] - origin < haplotype.places[start]:
            first += 1
        ahead = spikes[first:]
        met = _cut(molecule, haplotype, start, length, ahead, origin, read_length, shown, state)
        for index in range(met):
            spikes[first + index]["molecules"] += shown[index] != _UNREAD
            spikes[first + index]["carriers"] += shown[index] == _CARRIED
        if met < 0:
            copy += families[row, 0] + families[row, 1]
            continue
        for index in range(length):
            undamaged[index] = molecule.bases[index]
        for strand in range(2):
            for index in range(length):
                molecule.bases[index] = undamaged[index]
            _substitute(molecule.bases[:length], rates[0], state)
            for _ in range(families[row, strand]):
                begin = copies.starts[copy]
                bases = copies.sequence.bases[begin : begin + length + _SLIP_ROOM]
                places = copies.sequence.places[begin:]
                copies.lengths[copy] = copy_fragment(bases, places, molecule, 0, length, state)
                _substitute(bases[: copies.lengths[copy]], rates[1], state)
                copy += 1


@helper
def _cut(
    molecule: Haplotype,
    haplotype: Haplotype,
    source: int,
    length: int,
    spikes: Array,
    origin: int,
    read_length: int,
    shown: Array,
    state: Array,
) -> int:
    """Fill `molecule` from `source`. Returns how many spikes it met, or -1 if it met an N."""
    size = met = 0
    while size < length:
        if source >= len(haplotype.bases) or haplotype.bases[source] == N:
            return -1
        place = haplotype.places[source]
        if met < len(spikes) and spikes[met]["position"] - origin <= place:
            spike = spikes[met]
            carried = uniform(state) < spike["fraction"]
            inside = size > 0 or not is_indel(spike)
            read = inside and not read_length <= size < length - read_length
            shown[met] = (_CARRIED if carried else _READ) if read else _UNREAD
            met += 1
            if carried and inside:
                for index in range(min(spike["inserted"], length - size)):
                    molecule.bases[size], molecule.periods[size] = inserted_base(spike, index), 0
                    molecule.places[size] = place + index if index < spike["deleted"] else INSERTED
                    size += 1
                source += spike["deleted"]
            continue
        molecule.bases[size], molecule.places[size] = haplotype.bases[source], place
        molecule.periods[size] = haplotype.periods[source] * (size + LONGEST_UNIT < length)
        molecule.slippage[size] = haplotype.slippage[source]
        size, source = size + 1, source + 1
    return met


@helper
def _substitute(bases: Array, rate: float, state: Array) -> None:
    at = exponential(state) / rate
    while at < len(bases):
        bases[int(at)] ^= 1 + draw(state) % 3
        at += exponential(state) / rate
