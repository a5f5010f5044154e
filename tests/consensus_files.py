"""Make up UMI reads, and read results in forms that do not depend on how molecules are numbered."""

import random
from collections import defaultdict

import pysam
from small_files import random_bases

GENOME = {"one": random_bases(9000, 1), "two": random_bases(3000, 2)}

PER_READ = ("cD", "cM", "aD", "aM", "bD", "bM", "RX", "ac", "aq", "bc", "bq")
PER_BASE = ("cd", "ce", "ad", "ae", "bd", "be")
RATES = ("cE", "aE", "bE")


def records(path):
    with pysam.AlignmentFile(str(path), check_sq=False) as file:
        yield from file.fetch(until_eof=True)


def families(path):
    """The names of the reads of each molecule, by its MI without the strand."""
    names = defaultdict(set)
    for read in records(path):
        names[read.get_tag("MI").partition("/")[0]].add(read.query_name)
    return {molecule: frozenset(members) for molecule, members in names.items()}


def content(read):
    """Bases, qualities and every tag that fgbio's model defines."""
    tags = dict(read.get_tags())
    return {
        "bases": read.query_sequence,
        "qualities": tuple(read.query_qualities),
        **{tag: tags[tag] for tag in PER_READ if tag in tags},
        **{tag: tuple(tags[tag]) for tag in PER_BASE if tag in tags},
        **{tag: round(tags[tag], 6) for tag in RATES if tag in tags},
    }


def by_family(consensus, grouped):
    """Each consensus read's content, by its molecule's read names and whether it is R2."""
    names = families(grouped)
    return {
        (names[read.get_tag("MI")], read.is_read2): content(read) for read in records(consensus)
    }


def write_bam(path, rows, order="coordinate", groups=("ID:a\tSM:s\tLB:lib",)):
    """`rows` are SAM lines as lists. They are sorted and indexed if `order` is coordinate."""
    lines = [f"@HD\tVN:1.6\tSO:{order}", *(f"@RG\t{group}" for group in groups)]
    lines += [f"@SQ\tSN:{name}\tLN:{len(bases)}" for name, bases in GENOME.items()]
    header = pysam.AlignmentHeader.from_text("\n".join(lines) + "\n")
    reads = [pysam.AlignedSegment.fromstring("\t".join(map(str, row)), header) for row in rows]
    if order == "coordinate":
        reads.sort(key=lambda read: (read.reference_id % 99, read.reference_start))
    with pysam.AlignmentFile(str(path), "wb", header=header) as file:
        for read in reads:
            file.write(read)
    if order == "coordinate":
        pysam.index(str(path))
    return path


def single(name, bases, qualities, *tags, start=100, flag=0, cigar=None, mapping_quality=60):
    letters = "".join(chr(33 + each) for each in qualities)
    place = ["one", start + 1, mapping_quality, cigar or f"{len(bases)}M"]
    return [name, flag, *place, "*", 0, 0, bases, letters, *tags]


def _noisy_read(rng, contig, end, reverse):
    """[flag, contig, position, CIGAR, bases, qualities] of a read with its 5' base at `end`."""
    steps = [(rng.choice([20, 30, 30, 31]), "M")]
    if rng.random() < 0.2:
        steps = [(rng.choice([8, 12]), "M"), (rng.choice([1, 2]), rng.choice("ID")), (19, "M")]
    clips = [rng.choice([0, 0, 0, 3, 7]) for _ in range(2)]
    steps = [step for step in [(clips[0], "S"), *steps, (clips[1], "S")] if step[0]]
    span = sum(size for size, kind in steps if kind in "MD")
    start = end + 1 - clips[1] - span if reverse else end + clips[0]
    at, bases = start - clips[0], ""
    for size, kind in steps:
        bases += {"I": "A" * size, "D": ""}.get(kind, GENOME[contig][at : at + size])
        at += size * (kind != "I")
    bases = "".join(rng.choice("ACGTN") if rng.random() < 0.05 else base for base in bases)
    qualities = rng.choices([2, 9, 10, 20, 30, 41, 93], [1, 1, 1, 5, 15, 5, 1], k=len(bases))
    cigar = "".join(f"{size}{kind}" for size, kind in steps)
    return [16 * reverse, contig, start + 1, cigar, bases, "".join(chr(33 + q) for q in qualities)]


def noisy_library(seed, molecules, distant=0.0):
    """Duplex read pairs with errors of every kind, named MOLECULE:STRAND:COPY."""
    rng, rows = random.Random(seed), []
    for molecule in range(molecules):
        low = rng.randrange(50, 2800)
        high = ("one", low + rng.choice([15, 25, 40, 55, 90]))
        if rng.random() < distant:
            high = rng.choice(
                [("two", rng.randrange(60, 2900)), ("one", low + rng.randrange(985, 2100))]
            )
        umis = [random_bases(5, rng.random()) for _ in range(2)]
        for strand in "AB":
            for copy in range(rng.choice([0, 1, 1, 2, 3, 6])):
                pair = [_noisy_read(rng, "one", low, False), _noisy_read(rng, *high, True)]
                step = 1 if strand == "A" else -1
                for end, (own, mate) in enumerate([pair[::step], pair[::-step]]):
                    flag = own[0] | 2 * mate[0] | 3 | 64 << end
                    name, tags = (
                        f"{molecule}:{strand}:{copy}",
                        ["RG:Z:a", f"RX:Z:{'-'.join(umis[::step])}"],
                    )
                    rows += [[name, flag, *own[1:3], 60, own[3], *mate[1:3], 0, *own[4:], *tags]]
    return rows
