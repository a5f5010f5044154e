"""Make up reads, and write them as small BAMs and CRAMs."""

import random
import re
from dataclasses import dataclass, replace

import pysam

from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.regions import Span
from bcaller.pileup.alignments import select_reads
from bcaller.pileup.filters import ReadFilters, SampleReads

PAIRED, PROPER, REVERSE, FIRST, SECOND = 0x1, 0x2, 0x10, 0x40, 0x80


@dataclass
class Read:
    start: int
    cigar: str
    bases: str | None
    qualities: int | list[int] | None = 35
    name: str | None = None
    flag: int = 0
    mapping_quality: int = 60
    mate_start: int = -1
    contig: int = 0
    group: str | None = None
    template_length: int = 0


def write_reads(path, contigs, reads, groups=(), fasta=None, options=(), index="bai", sort=True):
    """`contigs` maps names to bases or lengths, `groups` ids to samples. A CRAM needs `fasta`."""
    header = pysam.AlignmentHeader.from_dict(
        {
            "HD": {"VN": "1.6", "SO": "coordinate"},
            "SQ": [
                {"SN": name, "LN": bases if isinstance(bases, int) else len(bases)}
                for name, bases in contigs.items()
            ],
            "RG": [
                {"ID": group, "SM": sample, "LB": group} for group, sample in dict(groups).items()
            ],
        }
    )
    how = {"reference_filename": str(fasta), "format_options": list(options)} if fasta else {}
    ordered = sorted(reads, key=lambda read: (read.contig, read.start)) if sort else reads
    with pysam.AlignmentFile(str(path), "wc" if fasta else "wb", header=header, **how) as file:
        for number, read in enumerate(ordered):
            record = pysam.AlignedSegment(header)
            record.query_name, record.flag = read.name or f"read{number}", read.flag
            record.reference_id, record.reference_start = read.contig, read.start
            record.mapping_quality, record.cigarstring = read.mapping_quality, read.cigar
            record.query_sequence = read.bases
            if read.bases and read.qualities is not None:
                even = isinstance(read.qualities, int)
                record.query_qualities = bytes(
                    [read.qualities] * len(read.bases) if even else read.qualities
                )
            if read.mate_start >= 0:
                record.next_reference_id, record.next_reference_start = read.contig, read.mate_start
            record.template_length = read.template_length
            if read.group:
                record.set_tag("RG", read.group)
            file.write(record)
    if index:
        pysam.index(*["-c"] * (index == "csi"), str(path))
    return path


def aligned(path, reference):
    """The first contig's reads, as the kernels take them."""
    reads = ReadsFile(path, reference)
    stream = reads.stream(Span(0, 0, reference.lengths[0]))
    while not stream.finished:
        stream.read_batch()
    return select_reads(
        stream.data, stream.records, SampleReads([reads], "", ReadFilters()).selection(0)
    )[0]


def other_base(base, step=1):
    return "ACGT"[("ACGT".find(base) + step) % 4]


def operations(cigar):
    return [(int(size), kind) for size, kind in re.findall(r"(\d+)(\D)", cigar)]


def read_from(sequence, start, length, edits=(), **fields):
    """A read over `length` reference bases. `edits` are (position, bases deleted, new bases)."""
    end, at, bases, cigar = min(start + length, len(sequence)), start, "", ""
    for position, deleted, inserted in sorted(edits):
        snp = deleted == len(inserted)
        if position < at + (not snp) or position + deleted + (not snp) > end:
            continue
        bases += sequence[at:position] + inserted
        sizes = (deleted, 0, 0) if snp else (0, len(inserted), deleted)
        cigar += f"{position - at + sizes[0]}M{sizes[1]}I{sizes[2]}D"
        at = position + deleted
    cigar = "".join(f"{size}{kind}" for size, kind in operations(f"{cigar}{end - at}M") if size)
    return Read(start, cigar, bases + sequence[at:end], **fields)


def tiled_reads(sequence, edits=(), step=5, length=100, **fields):
    """Reads at even steps, on both strands, half of them with `edits`."""
    return [
        read_from(
            sequence, start, length, edits if n % 2 else (), flag=n // 2 % 2 * REVERSE, **fields
        )
        for n, start in enumerate(range(0, len(sequence) - length + 1, step))
    ]


def as_pair(one, other, name):
    flags = PAIRED | PROPER
    return [
        replace(one, name=name, flag=one.flag | flags | FIRST, mate_start=other.start),
        replace(other, name=name, flag=other.flag | flags | SECOND, mate_start=one.start),
    ]


def odd_read(rng, sequence, start, changed):
    """A read with any CIGAR operations, N and `=` bases, and errors. `changed` maps SNPs' bases."""
    steps = [(rng.randint(1, 40), rng.choice("M=X"))]
    for _ in range(rng.randint(0, 4)):
        steps += [
            (rng.choice([1, 1, 2, 7, 45, 80]), kind)
            for kind in rng.sample("IDNP", rng.randint(0, 2))
        ]
        steps += [(rng.randint(1, 40), rng.choice("M=X"))]
    for kind in "SH":
        steps = [(rng.randint(1, 30), kind)] * (rng.random() < 0.2) + steps
        steps += [(rng.randint(1, 30), kind)] * (rng.random() < 0.2)
    start = min(start, len(sequence) - sum(size for size, kind in steps if kind in "MDN=X"))
    bases, at = [], start
    for size, kind in steps:
        if kind in "M=X":
            for position in range(at, at + size):
                true = changed.get(position, sequence[position])
                bases += rng.choices([true, "=", *"ACGTN"], [400, 20, 1, 1, 1, 1, 2])
        elif kind in "IS":
            bases += rng.choices("ACGT", k=size)
        at += size * (kind in "MDN=X")
    return Read(
        start,
        "".join(f"{size}{kind}" for size, kind in steps),
        "".join(bases),
        rng.choices([0, 2, 12, 25, 37, 60, 93], [1, 1, 2, 4, 20, 2, 2], k=len(bases)),
        flag=rng.choice([0, REVERSE])
        | rng.choices([0, 0x100, 0x200, 0x400, 0x800], [40, 1, 1, 1, 1])[0],
        mapping_quality=rng.choice([0, 1, 20, 60, 60, 60, 254, 255]),
    )


def odd_reads(sequence, seed, fragments):
    """Single reads, and pairs that mostly overlap and do not always agree."""
    rng = random.Random(seed)
    snps = {
        at: other_base(sequence[at]) for at in rng.sample(range(len(sequence)), len(sequence) // 60)
    }
    reads = []
    for number in range(fragments):
        start, changed = max(rng.randrange(-20, len(sequence)), 0), rng.choice([snps, {}])
        read = odd_read(rng, sequence, start, changed)
        if rng.random() < 0.3:
            reads.append(read)
            continue
        changed = changed if rng.random() < 0.8 else snps
        mate = odd_read(rng, sequence, start + rng.choice([0, 3, 20, 60]), changed)
        reads += as_pair(*rng.sample([read, mate], 2), f"pair{number}")
    return reads
