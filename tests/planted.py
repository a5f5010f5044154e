"""Build reads from planted haplotypes, call them, and read the result back.

A variant is (POS, REF, ALT), with POS from 1 as in a VCF. A haplotype is a list of variants.
"""

import gzip
import itertools
import random
from dataclasses import dataclass
from typing import NamedTuple

import pysam
import pysam.bcftools
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.cli.main import main

READ_LENGTH = 150
_ANCHOR = 10  # aligners show an indel only with this many bases on each side


@dataclass
class Read:
    name: str
    contig: str
    columns: list  # (reference position or None if inserted, base)
    flag: int
    mapping_quality: int = 60
    quality: int = 35

    def offset(self, pos):
        """Where the read has the base at POS, or None."""
        return next((at for at, column in enumerate(self.columns) if column[0] == pos - 1), None)

    def show(self, pos, base):
        self.columns[self.offset(pos)] = (pos - 1, base)


def plain_bases(length, seed=0):
    """Random bases with no two alike in a row, so that only planted repeats are slippery."""
    letters = random_bases(2 * length + 50, seed)
    return "".join(letter for letter, _ in itertools.groupby(letters))[:length]


def other_base(base, step=1):
    return "ACGT"[("ACGT".index(base) + step) % 4]


def snp(bases, pos, step=1):
    return pos, bases[pos - 1], other_base(bases[pos - 1], step)


def deletion(bases, pos, length):
    """Left-aligned, so it may begin before `pos`."""
    while bases[pos - 1] == bases[pos + length - 1]:
        pos -= 1
    return pos, bases[pos - 1 : pos + length], bases[pos - 1]


def insertion(bases, pos, length):
    added = random_bases(length - 1, pos) + other_base(bases[pos - 1])
    return pos, bases[pos - 1], bases[pos - 1] + added


def haplotype_columns(bases, variants, origin=0):
    cells = [[(origin + at, base)] for at, base in enumerate(bases)]
    for pos, ref, alt in variants:
        for step in range(len(ref)):
            at = pos - 1 - origin + step
            if step >= len(alt):
                cells[at] = []
            elif alt[step] != ref[step]:
                cells[at][0] = (origin + at, alt[step])
        cells[pos - 2 - origin + len(ref)] += [(None, base) for base in alt[len(ref) :]]
    return [column for cell in cells for column in cell]


def sequence(bases, variants):
    return "".join(base for _, base in haplotype_columns(bases, variants))


def reads_from(bases, haplotypes, depth=30, contig="chr1", origin=0, fragment=350):
    """Evenly spread pairs without errors, right up to the ends of `bases`."""
    reads, chance = [], random.Random(0)
    step = 2 * READ_LENGTH * len(haplotypes) / depth
    for number, variants in enumerate(haplotypes):
        columns = haplotype_columns(bases, variants, origin)
        for index in range(int((len(columns) + fragment) / step)):
            start = int((index + chance.random()) * step) - fragment
            starts = (start, start + fragment - READ_LENGTH)
            mates = [columns[max(at, 0) : max(at + READ_LENGTH, 0)] for at in starts]
            flags = (99, 147) if index % 2 else (163, 83)
            kept = [each for each in zip(mates, flags, strict=True) if len(each[0]) >= 40]
            name = f"{contig}.{origin}.{number}.{index}"
            reads += [
                Read(name, contig, own, flag if len(kept) == 2 else flag & 16) for own, flag in kept
            ]
    return reads


def align_columns(columns):
    """The start and CIGAR. Like an aligner, it runs straight through an indel near an end."""
    places = [place for place, _ in columns]
    runs = [[]]
    for at, place in enumerate(places):
        if place is not None:
            if runs[-1] and runs[-1][-1] != (at - 1, place - 1):
                runs.append([])
            runs[-1].append((at, place))
    while len(runs) > 1 and len(runs[0]) < _ANCHOR:
        runs.pop(0)
    while len(runs) > 1 and len(runs[-1]) < _ANCHOR:
        runs.pop()
    before, after = runs[0][0][0], len(columns) - 1 - runs[-1][-1][0]
    cigar = [(0 if before < _ANCHOR else 4, before), (0, len(runs[0]))]
    for left, right in itertools.pairwise(runs):
        gaps = (right[0][side] - left[-1][side] - 1 for side in (0, 1))
        cigar += [*zip((1, 2), gaps, strict=True), (0, len(right))]
    cigar.append((0 if after < _ANCHOR else 4, after))
    groups = itertools.groupby((each for each in cigar if each[1]), lambda each: each[0])
    joined = [(kind, sum(length for _, length in group)) for kind, group in groups]
    return runs[0][0][1] - before * (before < _ANCHOR), joined


def write_bam(path, lengths, reads, sample="s"):
    header = {
        "HD": {"VN": "1.6", "SO": "coordinate"},
        "SQ": [{"SN": name, "LN": length} for name, length in lengths.items()],
        "RG": [{"ID": "g", "SM": sample}],
    }
    records, by_name = [], {}
    for read in reads:
        record = pysam.AlignedSegment()
        record.query_name, record.flag = read.name, read.flag
        record.reference_id = list(lengths).index(read.contig)
        record.reference_start, record.cigartuples = align_columns(read.columns)
        record.mapping_quality = read.mapping_quality
        record.query_sequence = "".join(base for _, base in read.columns)
        record.query_qualities = [read.quality] * len(read.columns)
        record.set_tag("RG", "g")
        records.append(record)
        if (mate := by_name.setdefault(read.name, record)) is not record:
            size = record.reference_end - mate.reference_start
            for one, other, sign in ((mate, record, 1), (record, mate, -1)):
                one.next_reference_id = other.reference_id
                one.next_reference_start, one.template_length = other.reference_start, sign * size
    with pysam.AlignmentFile(str(path), "wb", header=header) as out:
        for record in sorted(records, key=lambda each: (each.reference_id, each.reference_start)):
            out.write(record)
    pysam.index(*["-c"] * (max(lengths.values()) >= 1 << 29), str(path))
    return path


class Record(NamedTuple):
    contig: str
    pos: int
    id: str
    ref: str
    alt: str
    qual: str
    filter: str
    info: dict
    samples: list

    @property
    def variant(self):
        return self.pos, self.ref, self.alt

    @property
    def call(self):
        return self.samples[0]

    @property
    def gt(self):
        return unphased(self.call["GT"])


def unphased(genotype):
    return "/".join(sorted(genotype.replace("|", "/").split("/")))


def lines(path):
    with gzip.open(path, "rt") as handle:
        return [line.rstrip("\n") for line in handle if not line.startswith("#")]


def records(path):
    found = []
    for cells in (line.split("\t") for line in lines(path)):
        info = dict(entry.partition("=")[::2] for entry in cells[7].split(";") if entry != ".")
        samples = [
            dict(zip(cells[8].split(":"), cell.split(":"), strict=True)) for cell in cells[9:]
        ]
        found.append(Record(cells[0], int(cells[1]), *cells[2:7], info, samples))
    return found


def genotypes(found):
    return {record.variant: record.gt for record in found if record.filter == "PASS"}


class Genome:
    """A FASTA, and a folder for the files made on it."""

    def __init__(self, folder, contigs, fasta=None):
        self.folder, self.contigs, self._numbers = folder, contigs, itertools.count()
        self.fasta = fasta or write_fasta(folder / "reference.fa", contigs).path
        with pysam.FastaFile(str(self.fasta)) as opened:
            self.lengths = dict(zip(opened.references, opened.lengths, strict=True))

    def path(self, suffix):
        return self.folder / f"file{next(self._numbers)}{suffix}"

    def bam(self, reads, sample="s"):
        return write_bam(self.path(".bam"), self.lengths, reads, sample)

    def text(self, content, suffix=".bed"):
        (path := self.path(suffix)).write_text(content)
        return path

    def sites(self, variants, contig="chr1", info="."):
        rows = [
            (contig, pos, f"id{number}", ref, alt, ".", ".", info)
            for number, (pos, ref, alt) in enumerate(variants)
        ]
        return write_vcf(self.path(""), vcf_text(self.lengths, rows))

    def _status(self, tool, arguments):
        out = self.path(
            {"count": ".parquet", "prior": ".h5", "profile": ".json"}.get(tool, ".vcf.gz")
        )
        return main([tool, *map(str, ("-f", self.fasta, "-o", out, *arguments))]), out

    def run(self, tool, *arguments):
        status, out = self._status(tool, arguments)
        assert status == 0
        return out

    def call(self, *arguments):
        return records(self.run("call", *arguments))

    def refusal(self, capsys, *arguments):
        """The one line that `call` fails with. It must leave nothing behind."""
        capsys.readouterr()
        before = set(self.folder.iterdir())
        assert self._status("call", arguments)[0] in (1, 2)
        assert set(self.folder.iterdir()) == before
        (line,) = [line for line in capsys.readouterr().err.splitlines() if "error" in line]
        return line

    def bcftools(self, command, *arguments):
        out = self.path(".vcf.gz")
        tool = getattr(pysam.bcftools, command)
        tool("-Oz", "-o", str(out), *map(str, arguments), catch_stdout=False)
        return out

    def normalized(self, vcf):
        """Split and left-aligned. bcftools fails on a wrong REF, or a field of the wrong length."""
        return self.bcftools("norm", "-c", "e", "-m", "-any", "-f", self.fasta, vcf)

    def haplotypes(self, vcf):
        found = []
        for number in "12":
            out = self.path(".fa")
            arguments = ("-f", self.fasta, "-H", number, "-o", out, vcf)
            pysam.bcftools.consensus(*map(str, arguments), catch_stdout=False)
            found.append("".join(out.read_text().splitlines()[1:]))
        return sorted(found)
