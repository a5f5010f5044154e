"""Errors with priors from partial and odd population files, beside those with no prior.

Each source is cut from 1000 Genomes' alleles around the real NovaSeq reads of NA12878.
"""

import argparse
import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import pysam
from harness import BCALLER, print_table, run, scratch
from samples import Sample, real

DEPTHS = (2, 4, 8, 32)
EXON, INTRON = 200, 2300


class Allele(NamedTuple):
    place: str  # CHROM to ALT
    position: int
    is_snp: bool
    count: int
    total: int

    @property
    def frequency(self) -> float:
        return self.count / self.total


def counted(allele: Allele) -> str:
    return f"AC={allele.count};AN={allele.total}"


def frequency(allele: Allele) -> str:
    return f"AF={allele.frequency:.4g}"


def listed(_: Allele) -> str:
    return "."


def read_alleles(path: Path, people: int | None = None) -> list[Allele]:
    """With INFO's counts, or with those among the first people."""
    alleles = []
    with pysam.VariantFile(str(path)) as vcf:
        vcf.subset_samples(list(vcf.header.samples)[: people or 0])
        for record in vcf:
            called = [each for person in record.samples.values() for each in person["GT"]]
            count, total = (
                (called.count(1), len(called))
                if people
                else (record.info["AC"][0], record.info["AN"])
            )
            ref, alt = record.alleles[:2]
            place = f"{record.contig}\t{record.pos}\t.\t{ref}\t{alt}"
            alleles += [Allele(place, record.pos, len(ref) == len(alt), count, total)] * (count > 0)
    return alleles


def write_source(name: str, alleles: Iterable[Allele], info: Callable[[Allele], str]) -> Path:
    path = scratch("sources") / f"{name}.vcf"
    columns = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
    rows = "".join(f"{allele.place}\t.\tPASS\t{info(allele)}\n" for allele in alleles)
    path.write_text(f"##fileformat=VCFv4.2\n##source={name}\n{columns}\n{rows}")
    return path


def sources(folder: Path) -> dict[str, list[Path]]:
    whole = read_alleles(folder / "population.1000g-30x.vcf.gz")
    subsets = {
        "all": whole,
        "under 1%": [each for each in whole if each.frequency < 0.01],
        "over 5%": [each for each in whole if each.frequency > 0.05],
        "one in 50": random.Random(1).sample(whole, len(whole) // 50),
        "one in 2": random.Random(1).sample(whole, len(whole) // 2),
        "exons": [each for each in whole if each.position % (EXON + INTRON) < EXON],
        "SNPs": [each for each in whole if each.is_snp],
        "indels": [each for each in whole if not each.is_snp],
        "1 person": read_alleles(folder / "panel.vcf.gz", 1),
        "4 people": read_alleles(folder / "panel.vcf.gz", 4),
    }
    forms = [(name, counted) for name in subsets]
    forms += [(name, frequency) for name in ("all", "1 person", "4 people")]
    forms += [(name, listed) for name in ("all", "under 1%", "over 5%", "one in 50")]
    files = {
        (title := f"{name}, {info.__name__}"): [write_source(title, subsets[name], info)]
        for name, info in forms
    }
    for first, second in (
        ("4 people, counted", "exons, counted"),
        ("4 people, counted", "under 1%, counted"),
        ("exons, counted", "all, listed"),
    ):
        files[f"{first} + {second}"] = files[first] + files[second]
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    seeds, sample = parser.parse_args().seeds, real("na12878-novaseq-chr21")
    rungs = [
        [sample.subsampled(seed, depth / 32) for seed in seeds] if depth < 32 else [sample]
        for depth in DEPTHS
    ]

    def errors(samples: list[Sample], *options: object) -> int:
        return sum(sum(each.errors(each.call("source", *options))) for each in samples)

    def rows() -> Iterable[tuple[object, ...]]:
        yield "no prior", *(errors(samples) for samples in rungs)
        prior = scratch("priors") / "source.h5"
        for name, files in sources(sample.reads.parent).items():
            run(BCALLER, "prior", "-f", sample.reference, "-o", prior, *files)
            yield name, *(errors(samples, "--prior", prior) for samples in rungs)

    print_table("Errors by source", ("source", *(f"{depth}x" for depth in DEPTHS)), rows())


if __name__ == "__main__":
    main()
