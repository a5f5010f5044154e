"""`call --model low-frequency`: a mixture beside iVar, duplex reads, and the intervals' coverage.

Name any of `mixture`, `duplex`, `intervals` and `amplicons` to run only those. Needs iVar.
"""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pysam
from harness import BCALLER, Cost, print_table, run, scratch, shared

# Donors' file, major and minor donor, and where on chr20 the 52 kb begin.
MIXTURES = (
    ("donors.vcf.gz", "NA07000", "NA07037", 1_300_001),
    ("giab-hg001.vcf.gz", "HG001", "NA07048", 2_700_001),
    ("donors.vcf.gz", "NA07051", "NA07056", 3_400_001),
)
IVAR_FRACTION = 0.002  # its default of 0.03 finds none of the minor donor
DUPLEX_SEEDS, DUPLEX_LENGTH = (11, 12, 13), 36_000
AMPLICON_DEPTH = 100_000
FRACTIONS = (0.005, 0.01, 0.02, 0.05, 0.2)

Allele = tuple[int, str, str]


def records(path: Path, bed: Path) -> dict[Allele, pysam.VariantRecord]:
    """Those in the BED's one interval. Each has one ALT."""
    start, end = map(int, bed.read_text().split()[1:3])
    with pysam.VariantFile(str(path)) as file:
        return {
            (each.pos, each.ref, each.alts[0]): each for each in file if start < each.pos <= end
        }


def is_snp(allele: Allele) -> bool:
    return len(allele[1]) == len(allele[2]) == 1


def call(reference: Path, reads: Path) -> tuple[Path, Cost]:
    calls = reads.with_suffix(".calls.vcf.gz")
    return calls, run(
        BCALLER, "call", "-f", reference, "--model", "low-frequency", "-o", calls, reads
    )


def mix(reference: Path, donors: str, major: str, minor: str, start: int) -> Path:
    folder = scratch(f"low-frequency/{major}-{minor}-{start}")
    if not (folder / "mix.bam.bai").exists():
        sources = (("major", major, 1980, donors), ("minor", minor, 20, "donors.vcf.gz"))
        for role, donor, depth, file in sources:
            place = {"FROM": start, "TO": start + 51_999, "DONORS": shared() / "data/chr20" / file}
            run(shared() / "bench/make-sample", donor, depth, start + depth, folder / role, **place)
            carried = 'bcftools norm -m- -f "$0" "$1" | bcftools view -i \'GT="alt"\' -o "$2"'
            run(
                "bash",
                "-c",
                carried,
                reference,
                folder / role / "truth.vcf.gz",
                folder / f"{role}.vcf",
            )
        script = (
            'cd "$0"; samtools merge -f -o both.bam major/reads.bam minor/reads.bam && '
            "samtools reheader -c 'sed s/SM:[A-Z0-9]*/SM:mix/' both.bam >mix.bam && "
            "samtools index mix.bam && rm both.bam */reads.bam"
        )
        run("bash", "-c", script, folder)
    return folder


def ivar_command(reference: Path, reads: Path, prefix: Path) -> list[object]:
    """With the pileup that its manual recommends."""
    # Its -r only serves translation, and makes it very slow on a long contig.
    script = (
        'set -o pipefail; samtools mpileup -A -d 0 -B -Q 0 --reference "$0" "$1" | '
        'ivar variants -q 20 -t "$3" -p "$2"'
    )
    return ["bash", "-c", script, reference, reads, prefix, IVAR_FRACTION]


def ivar(reference: Path, reads: Path, bed: Path) -> tuple[set[Allele], Cost]:
    """Its passing alleles."""
    cost = run(*ivar_command(reference, reads, reads.with_name("ivar")))
    start, end = map(int, bed.read_text().split()[1:3])
    found = set()
    with reads.with_name("ivar.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            ref, alt = row["REF"], row["ALT"]
            sides = {"+": (ref, ref + alt[1:]), "-": (ref + alt[1:], ref)}.get(alt[0], (ref, alt))
            if row["PASS"] == "TRUE" and start < int(row["POS"]) <= end:
                found.add((int(row["POS"]), *sides))
    return found, cost


def mixture() -> None:
    script = shared() / "bench/reference"
    reference, rows = Path(subprocess.check_output([script], text=True).strip()), []
    for donors, major, minor, start in MIXTURES:
        folder = mix(reference, donors, major, minor, start)
        bed = folder / "major/confident.bed"
        common, rare = (records(folder / f"{role}.vcf", bed).keys() for role in ("major", "minor"))
        own = set(filter(is_snp, rare - common))
        calls, cost = call(reference, folder / "mix.bam")
        theirs, their_cost = ivar(reference, folder / "mix.bam", bed)
        callers = [("BCaller", set(records(calls, bed)), cost), ("iVar", theirs, their_cost)]
        rows += [
            (
                f"{minor} in {major}",
                name,
                f"{len(own & found)} of {len(own)}",
                len(found - common - rare),
                spent.cpu,
                round(spent.megabytes),
            )
            for name, found, spent in callers
        ]
    header = ["mixture", "caller", "minor donor's own SNPs", "false calls", "CPU s", "MB"]
    print_table("Two donors mixed 1:99, at 2,000x over 50 kb", header, rows)


def simulated(name: str, seed: int, length: int, *options: object) -> Path:
    folder = scratch(f"low-frequency/{name}-{seed}")
    if not (folder / "samples.csv").exists():
        sizes = ("--contigs", 1, "--length", length, "--panel-size", 50)
        run(BCALLER, "simulate", "-o", folder, "--seed", seed, *sizes, *options)
    return folder


def outcomes(folder: Path, calls: Path) -> tuple[list[tuple[float, bool, bool, bool]], int]:
    """For each spike: its fraction, whether it is a SNP, called and covered. Then false calls."""
    bed = folder / "confident.bed"
    spikes, germline = (
        records(folder / f"sample1.{each}.vcf.gz", bed) for each in ("spikes", "truth")
    )
    found, results = records(calls, bed), []
    for allele, spike in spikes.items():
        (fraction,) = spike.info["AF"]
        low, high = found[allele].samples[0]["AFCI"] if allele in found else (0, 0)
        results.append(
            (round(fraction, 6), is_snp(allele), allele in found, low <= fraction <= high)
        )
    return results, len(found.keys() - spikes.keys() - germline.keys())


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / max(len(flags), 1):.1%})"


def summary(results: list[tuple[float, bool, bool, bool]]) -> list[str]:
    return [
        share([called for _, snp, called, _ in results if snp]),
        share([called for _, snp, called, _ in results if not snp]),
        share([covered for _, _, called, covered in results if called]),
    ]


def duplex() -> None:
    options = ("--umi", "duplex", "--depth", 5000, "--spikes", 150, "--spike-fraction", 0.001)
    folders = [simulated("duplex", seed, DUPLEX_LENGTH, *options) for seed in DUPLEX_SEEDS]
    bases = 0
    for folder in folders:
        start, end = map(int, (folder / "confident.bed").read_text().split()[1:3])
        bases += end - start
        files = (
            "-f",
            folder / "reference.fa",
            "-o",
            folder / "consensus.bam",
            folder / "sample1.bam",
        )
        run(BCALLER, "consensus", "call", "--strategy", "paired", *files)
    rows = []
    for name, reads in (("duplex consensus", "consensus.bam"), ("raw", "sample1.bam")):
        runs = [call(folder / "reference.fa", folder / reads) for folder in folders]
        scored = [outcomes(folder, calls) for folder, (calls, _) in zip(folders, runs, strict=True)]
        rows.append(
            [
                name,
                *summary([each for results, _ in scored for each in results]),
                sum(false for _, false in scored),
                sum(cost.cpu for _, cost in runs),
                round(max(cost.megabytes for _, cost in runs)),
            ]
        )
    header = ["reads", "SNPs", "indels", "intervals that cover", "false calls", "CPU s", "MB"]
    print_table(
        f"Variants at 0.1% among 5,000 duplex molecules, over {bases:,} bases", header, rows
    )


def intervals() -> None:
    options = ["--depth", 2000, "--pcr-error", 1e-4, "--spikes", 2500]
    options += [each for fraction in FRACTIONS for each in ("--spike-fraction", fraction)]
    folder = simulated("intervals", 22, 250_000, *options)
    results, false = outcomes(folder, call(folder / "reference.fa", folder / "sample1.bam")[0])
    rows = [[each, *summary([one for one in results if one[0] == each])] for each in FRACTIONS]
    print_table(
        f"Spikes at 2,000x over 250 kb, with no UMIs ({false} false calls)",
        ["fraction", "SNPs", "indels", "intervals that cover"],
        [*rows, ["all", *summary(results)]],
    )


def amplicon_reads(folder: Path, count: int) -> None:
    """Pairs of 150 bases over amplicons of 200, at Q30, each with one SNP in 0.1% of them."""
    rng, letters = np.random.default_rng(count), np.frombuffer(b"ACGT", np.uint8)
    genome = rng.integers(4, size=count * 400 + 400)
    (folder / "reference.fa").write_text(f">c\n{letters[genome].tobytes().decode()}\n")
    with (folder / "reads.sam").open("w") as sam:
        sam.write(f"@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:c\tLN:{len(genome)}\n")
        for start in range(200, count * 400, 400):
            molecules = np.tile(genome[start : start + 200].astype(np.uint8), (AMPLICON_DEPTH, 1))
            molecules[::1000, 100] ^= 1
            for flag, own, mate, size in ((99, 0, 50, 200), (147, 50, 0, -200)):
                bases = molecules[:, own : own + 150].copy()
                wrong = rng.random(bases.shape, np.float32) < 1e-3
                bases[wrong] ^= rng.integers(1, 4, wrong.sum(), np.uint8)
                place = f"{flag}\tc\t{start + own + 1}\t60\t150M\t=\t{start + mate + 1}\t{size}"
                sam.writelines(
                    f"{start}:{number}\t{place}\t{row.tobytes().decode()}\t{'?' * 150}\n"
                    for number, row in enumerate(letters[bases])
                )
    run("samtools", "view", "-1", "-o", folder / "reads.bam", folder / "reads.sam")
    (folder / "reads.sam").unlink()
    run("samtools", "index", folder / "reads.bam")


def amplicons() -> None:
    rows = []
    for count in (3, 12):
        folder = scratch(f"low-frequency/amplicons-{count}")
        if not (folder / "reads.bam.bai").exists():
            amplicon_reads(folder, count)
        calls, cost = call(folder / "reference.fa", folder / "reads.bam")
        with pysam.VariantFile(str(calls)) as file:
            true = [each.pos % 400 == 301 for each in file]
        rows.append([count, sum(true), true.count(False), cost.cpu, round(cost.megabytes)])
    header = ["amplicons", "SNPs found", "false calls", "CPU s", "MB"]
    print_table(f"Amplicons at {AMPLICON_DEPTH:,}x, each with a SNP at 0.1%", header, rows)


if __name__ == "__main__":
    for part in (mixture, duplex, intervals, amplicons):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
