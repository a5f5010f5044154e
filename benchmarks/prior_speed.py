"""`bcaller prior` beside `bcftools query` over the same sites, and the cost of reading a prior."""

import time
from pathlib import Path

import numpy as np
import pysam
from harness import BCALLER, print_table, run, scratch, shared

from bcaller.formats import bgzf
from bcaller.formats.reference import Reference
from bcaller.formats.regions import Span
from bcaller.formats.text import Text, concat, numerals
from bcaller.formats.vcf_output import header_text, vcf_writer
from bcaller.prior.schema import Prior

BLOCK = 1_000_000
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
        ("simulated sites, 20 Mb", *simulated(folder, 20), SITES),
        ("simulated sites, 200 Mb", *simulated(folder, 200), SITES),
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


if __name__ == "__main__":
    main()
