"""Benchmark inputs with truth: the real sets, and reads that ART and BWA make from real genomes."""

import gzip
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pysam
from harness import BCALLER, bcftools_call, haplotype_caller, run, score, scratch, shared

NOVASEQ = "na12878-novaseq-chr21"
REAL_DEPTHS = {NOVASEQ: 32, "na12878-hiseq2000-chr20": 52, "hg002-hiseqx-chr20": 83}


class Verdict(NamedTuple):
    position: int
    errors: int  # a wrong genotype is a miss and a false call
    is_wrong: bool | None  # of a call; None if there is none to judge
    quality: float  # its GQ


def _verdict(cells: list[str]) -> Verdict:
    truth, call = (
        dict(zip(cells[8].split(":"), each.split(":"), strict=False)) for each in cells[9:]
    )
    is_wrong = {"TP": False, "FP": True}.get(call["BD"])
    quality = float(call.get("GQ", ".").replace(".", "nan"))
    return Verdict(int(cells[1]), (truth["BD"] == "FN") + bool(is_wrong), is_wrong, quality)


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

    def evaluated(self, calls: Path) -> list["Verdict"]:
        """The truth's records and the calls, compared by haplotype."""
        from bcaller.evaluate.run import Options, evaluate  # children would count its memory

        folder = calls.with_suffix(".scores")
        evaluate(self.reference, self.truth, calls, folder, Options(self.confident))
        with gzip.open(folder / "annotated.vcf.gz", "rt") as lines:
            return [_verdict(line.rstrip().split("\t")) for line in lines if line[0] != "#"]

    def haplotype_errors(self, calls: Path) -> int:
        return sum(each.errors for each in self.evaluated(calls))

    def gatk(self) -> tuple[Path, float]:
        """HaplotypeCaller's unfiltered calls over the confident regions, and its CPU seconds."""
        folder = scratch("gatk") / self.name
        output, timing = folder / "calls.vcf.gz", folder / "seconds"
        if not timing.exists():
            folder.mkdir(exist_ok=True)
            cost = haplotype_caller(self.reference, self.reads, self.confident, output)
            timing.write_text(str(cost.cpu))
        return output, float(timing.read_text())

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
        name = f"{self.name}.{seed}-{fraction:g}"
        reads = scratch("subsampled") / f"{name}.bam"
        if not reads.with_suffix(".bam.bai").exists():
            share = f"{seed + fraction:.6f}"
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


def hard(kind: str, seed: int, **region: int) -> Sample:
    """30x reads of HG002's assembled haplotypes: `mhc` or `repeats`."""
    name = ".".join(map(str, (kind, seed, *region.values())))
    folder = scratch("hard") / name
    if not (folder / "reads.bam.bai").exists():
        run(shared() / "bench" / "make-hard", kind, seed, folder, **region)
    files = ("ref.fa", "reads.bam", "truth.vcf.gz", "confident.bed")
    return Sample(name, *(folder / each for each in files))


def panel_prior() -> Path:
    """The haplotypes that go with the real NovaSeq reads."""
    sample, prior = real(NOVASEQ), scratch("priors") / "novaseq.haplotypes.h5"
    panel = sample.truth.with_name("panel.vcf.gz")
    run(BCALLER, "prior", "-f", sample.reference, "-o", prior, "--haplotypes", panel)
    return prior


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
