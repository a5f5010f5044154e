"""Benchmark inputs with truth: the real sets, and reads that ART and BWA make from real genomes."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pysam
from harness import BCALLER, bcftools_call, run, score, scratch, shared


class Sample(NamedTuple):
    name: str
    reference: Path
    reads: Path
    truth: Path
    confident: Path

    def errors(self, calls: Path) -> tuple[int, int]:
        """False calls plus misses, for SNPs and for indels."""
        scores = score(calls, self.truth, self.confident, self.reference)
        return scores["snp"]["errors"], scores["indel"]["errors"]

    def call(self, label: str, *options: object) -> Path:
        output = scratch("calls") / f"{self.name}.{label}.vcf.gz"
        run(BCALLER, "call", "-f", self.reference, "-o", output, *options, self.reads)
        return output

    def peer(self, *options: str) -> Path:
        """bcftools' calls, which are kept between runs."""
        output = scratch("calls") / f"{self.name}.bcftools{''.join(options)}.vcf.gz"
        if not output.exists():
            partial = output.with_suffix(".partial")
            bcftools_call(self.reference, partial, *options, self.reads)
            partial.rename(output)
        return output

    def subsampled(self, seed: int, fraction: float) -> "Sample":
        name = f"{self.name}.{seed}-{fraction:.3f}"
        reads = scratch("subsampled") / f"{name}.bam"
        if not reads.with_suffix(".bam.bai").exists():
            share = f"{seed + fraction:.4f}"
            pysam.view("-b", "-s", share, "-o", str(reads), str(self.reads), catch_stdout=False)
            pysam.index(str(reads))
        return self._replace(name=name, reads=reads)


def real(name: str) -> Sample:
    folder = shared() / "data" / "reads" / name
    reads = min(folder.glob("reads.*am"))
    return Sample(
        name, folder / "ref.fa.gz", reads, folder / "truth.vcf.gz", folder / "confident.bed"
    )


def chr20() -> Path:
    return Path(subprocess.check_output([shared() / "bench" / "reference"], text=True).strip())


def made(donor: str, depth: int, seed: int, megabase: int = 1) -> Sample:
    """3 Mb of chr20 from `megabase`, with the variants of HG001 or of a 1000 Genomes donor."""
    name = f"{donor}.{megabase}Mb.{depth}x.{seed}"
    folder, data = scratch("made") / name, shared() / "data" / "chr20"
    if not (folder / "reads.bam.bai").exists():
        donors = data / ("giab-hg001.vcf.gz" if donor == "HG001" else "donors.vcf.gz")
        bounds = {"FROM": megabase * 10**6 + 1, "TO": (megabase + 3) * 10**6}
        run(shared() / "bench" / "make-sample", donor, depth, seed, folder, DONORS=donors, **bounds)
    files = (folder / each for each in ("reads.bam", "truth.vcf.gz", "confident.bed"))
    return Sample(name, chr20(), *files)


def tiled(contigs: int, tiles: int) -> Path:
    folder = scratch(f"tiled-{contigs}x{tiles}")
    if not (folder / "population.vcf.gz.tbi").exists():
        run(
            sys.executable,
            shared() / "bench/make-tiled",
            folder,
            "--contigs",
            contigs,
            "--tiles",
            tiles,
        )
    run(
        BCALLER,
        "prior",
        "-f",
        folder / "ref.fa",
        "-o",
        folder / "prior.h5",
        folder / "population.vcf.gz",
    )
    return folder
