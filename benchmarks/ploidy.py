"""Two simulated people merged as one tetraploid: wrong SNP dosages, beside freebayes."""

from collections import Counter
from pathlib import Path

import pysam
from harness import BCALLER, print_table, run, scratch, shared
from samples import chr20

FAMILIES = (("NA07000", "NA07037", 1, 30), ("NA07048", "NA07051", 2, 15))  # with seed and depth


def merged(father: str, mother: str, seed: int, depth: int) -> Path:
    folder = scratch(f"ploidy/{father}-{mother}-{seed}-{depth}")
    if not (folder / "both.bam.bai").exists():
        run(shared() / "bench/make-family", father, mother, seed, folder, "--depth", depth)
        script = (
            'cd "$0"; samtools merge -f -o two.bam father.bam mother.bam && '
            "samtools reheader -c 'sed s/SM:[A-Za-z0-9]*/SM:both/' two.bam >both.bam && "
            "samtools index both.bam && rm two.bam"
        )
        run("bash", "-c", script, folder)
    return folder


def snp_dosages(vcf: Path, confident: Path) -> Counter:
    """Copies of each SNP in records that pass, with several changes in one split apart."""
    script = (
        'set -o pipefail; bcftools annotate -x INFO,^FORMAT/GT "$2" | '
        'bcftools norm -a --atom-overlaps . -f "$0" -T "$1" -o "$3"'
    )
    split, dosages = vcf.with_suffix(".split.vcf"), Counter()
    run("bash", "-c", script, chr20(), confident, vcf, split)
    with pysam.VariantFile(str(split)) as records:
        for record in records:
            if set(record.filter) <= {"PASS"} and len(record.ref) == 1:
                alleles = record.samples[0].alleles
                dosages.update(
                    (record.pos, each) for each in alleles if each in set("ACGT") - {record.ref}
                )
    return dosages


def main() -> None:
    rows = []
    for father, mother, seed, depth in FAMILIES:
        folder = merged(father, mother, seed, depth)
        reads, confident = folder / "both.bam", folder / "confident.bed"
        truth = sum(
            (
                snp_dosages(folder / f"{each}.truth.vcf.gz", confident)
                for each in ("father", "mother")
            ),
            Counter(),
        )
        ours, theirs = folder / "ours.vcf.gz", folder / "freebayes.vcf"
        # freebayes writes every site that it looked at, so its usual filter on QUAL is applied.
        script = 'set -o pipefail; freebayes -p 4 -f "$0" "$1" | bcftools view -i "QUAL>=1" -o "$2"'
        run(BCALLER, "call", "-f", chr20(), "-o", ours, reads)  # which may compile
        costs = {
            "BCaller": (
                ours,
                run(BCALLER, "call", "-f", chr20(), "--ploidy", 4, "-o", ours, reads),
            ),
            "freebayes -p 4": (theirs, run("bash", "-c", script, chr20(), reads, theirs)),
        }
        for name, (calls, cost) in costs.items():
            found = snp_dosages(calls, confident)
            wrong = sum(found[each] != truth[each] for each in {*found, *truth})
            rows.append((f"{2 * depth}x", name, len(truth), wrong, cost.cpu))
    print_table(
        "A tetraploid over 1 Mb", ("depth", "caller", "SNPs", "wrong dosages", "CPU s"), rows
    )


if __name__ == "__main__":
    main()
