"""`bcaller prior` beside `bcftools query` over the same sites, and the cost of reading a prior."""

import gzip
import itertools
import time
from pathlib import Path

import numpy as np
import pysam
from harness import BCALLER, print_table, run, scratch, shared

from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.io import bgzf
from bcaller.formats.tables.text import Text, concat, numerals
from bcaller.formats.vcf.writer import header_text, vcf_writer
from bcaller.prior.schema import Prior

BLOCK = 1_000_000
CHUNK = 1_400_000
GT = 'FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
SITES_A_BLOCK = 50_000
SITES = "%CHROM\t%POS\t%REF\t%ALT\t%AC\t%AN\n"
GENOTYPES = "%CHROM\t%POS\t%REF\t%ALT[\t%GT]\n"
DEFINITIONS = [
    'INFO=<ID=AC,Number=A,Type=Integer,Description="Count">',
    'INFO=<ID=AN,Number=1,Type=Integer,Description="Total">',
    'INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">',
]


def simulated(folder: Path, blocks: int) -> tuple[Path, Path]:
    """One random contig, and a sites-only panel on it: mostly rare, a tenth of it deletions."""
    fasta, panel = folder / f"{blocks}.fa", folder / f"{blocks}.vcf.gz"
    if panel.exists():
        return fasta, panel
    chance, letters = np.random.default_rng(blocks), np.frombuffer(b"ACGT", np.uint8)
    with fasta.open("wb") as handle:
        handle.write(b">chr1\n")
        for _ in range(blocks):
            handle.write(letters[chance.integers(0, 4, BLOCK)].tobytes() + b"\n")
    pysam.faidx(str(fasta))
    reference = Reference(fasta)
    with vcf_writer(panel, reference, header_text(reference, DEFINITIONS, [])) as write:
        for start in range(0, blocks * BLOCK, BLOCK):
            bases = reference.fetch(0, start, start + BLOCK)
            at = np.sort(chance.choice(BLOCK - 10, SITES_A_BLOCK, replace=False))
            deleted = chance.integers(1, 8, len(at)) * (chance.random(len(at)) < 0.1)
            alts = (bases[at] + chance.integers(1, 4, len(at)) * (deleted == 0)) % 4
            counts = np.floor(6400 ** (chance.random(len(at)) ** 3))
            lines = concat(
                *("chr1\t", numerals(start + at + 1), "\t.\t"),
                *(Text(letters[bases], at, at + deleted + 1), "\t", Text.of("ACGT")[alts]),
                *("\t.\tPASS\tAC=", numerals(counts), ";AN=6400;AF="),
                *(numerals(counts / 6400, 6), "\n"),
            )
            write(bgzf.compress(lines.tobytes()))
    return fasta, panel


def tiled_panel(folder: Path, fasta: Path, real: Path) -> Path:
    """The real panel's rows of genotypes, repeated as a SNP every 40 bases of 1.4 Mb."""
    panel, reference = folder / "tiled.vcf.gz", Reference(fasta)
    if panel.exists():
        return panel
    with gzip.open(real, "rt") as handle:
        names, *rows = (line.split("\t", 9)[9] for line in handle if not line.startswith("##"))
    header = header_text(reference, [*DEFINITIONS, GT], names.split())
    bases = reference.fetch(0, 0, CHUNK).tolist()
    with vcf_writer(panel, reference, header) as write:
        for at, row in zip(range(0, CHUNK, 40), itertools.cycle(rows)):
            alleles = f"{'ACGT'[bases[at]]}\t{'CGTA'[bases[at]]}"
            write(bgzf.compress(f"chr1\t{at + 1}\t.\t{alleles}\t.\t.\t.\tGT\t{row}".encode()))
    return panel


def haplotypes(peer: Path, fasta: Path, panel: Path, output: Path) -> None:
    for _ in range(2):  # the first compiles
        ours = run(BCALLER, "prior", "-f", fasta, "-o", output, "--haplotypes", panel)
    theirs = run(peer, "query", "-f", GENOTYPES, "-o", "/dev/null", panel)
    prior = Prior(output, Reference(fasta))
    began = time.process_time()
    read = prior.panel(Span(0, 0, CHUNK))
    row = {
        "haplotypes": read.haplotypes,
        "alleles": len(read.alleles),
        "CPU s": ours.cpu,
        "bcftools query, CPU s": theirs.cpu,
        "peak MB": round(ours.megabytes),
        "file MB": output.stat().st_size / 1e6,
        "reading it, CPU s": time.process_time() - began,
    }
    print_table("Keeping the haplotypes of 1.4 Mb", [*row], [[*row.values()]])


def read_whole(path: Path, fasta: Path) -> tuple[int, float]:
    """How many alleles a prior has, and the CPU seconds to open it and read them all."""
    reference = Reference(fasta)
    began = time.process_time()
    prior = Prior(path, reference)
    alleles = sum(
        len(prior.known(Span(contig, start, start + BLOCK)).alleles)
        for contig in prior.contigs
        for start in range(0, reference.lengths[contig], BLOCK)
    )
    return alleles, time.process_time() - began


def main() -> None:
    peer, folder = shared() / "bench" / "bcftools-latest", scratch("prior_speed")
    real = shared() / "data" / "reads" / "na12878-novaseq-chr21"
    real_fasta, real_panel = real / "ref.fa.gz", real / "panel.vcf.gz"
    bare, output = folder / "genotypes.vcf.gz", folder / "prior.h5"
    if not bare.exists():
        run(peer, "annotate", "-x", "INFO", "-Oz", "-o", bare, real_panel)
    cases = [
        ("1000 Genomes, 3,199 people, INFO counts", real_fasta, real_panel, SITES),
        ("the same, genotypes only", real_fasta, bare, GENOTYPES),
    ]
    run(BCALLER, "prior", "-f", real_fasta, "-o", output, bare)  # compiles
    rows = []
    for name, fasta, panel, columns in cases:
        ours = run(BCALLER, "prior", "-f", fasta, "-o", output, panel)
        theirs = run(peer, "query", "-f", columns, "-o", "/dev/null", panel)
        alleles, reading = read_whole(output, fasta)
        costs = ours.cpu, theirs.cpu, ours.cpu / theirs.cpu, round(ours.megabytes)
        rows.append((name, f"{alleles:,}", *costs, output.stat().st_size / 1e6, reading))
    header = ["panel", "alleles", "CPU s", "bcftools query, CPU s", "ratio", "peak MB"]
    print_table("Building a prior", [*header, "file MB", "reading it, CPU s"], rows)
    fasta = simulated(folder, 20)[0]
    haplotypes(peer, fasta, tiled_panel(folder, fasta, real_panel), output)


if __name__ == "__main__":
    main()
