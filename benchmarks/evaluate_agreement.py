"""How often `bcaller evaluate` gives hap.py's label to real GATK calls."""

import subprocess
from collections import Counter

import pysam
from harness import BCALLER, print_table, run, scratch, shared

pysam.set_verbosity(0)


def labels(path, bases):
    """(alleles called, BD) for each TP or FP query record of a GA4GH VCF."""
    with pysam.VariantFile(path) as vcf:
        for record in vcf:
            query = record.samples["QUERY"]
            if query["BD"] in ("TP", "FP"):
                alts = set(query.alleles) - {record.ref}
                yield {leftmost(bases, record.start, record.ref, alt) for alt in alts}, query["BD"]


def leftmost(bases, start, ref, alt):
    while ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
        if not ref or not alt:
            start -= 1
            ref, alt = bases[start] + ref, bases[start] + alt
    return start, ref, alt


def agreement(theirs, ours):
    """hap.py splits and moves some records, so calls are paired by a left-aligned allele."""
    by_allele = {allele: label for alleles, label in ours for allele in alleles}
    pairs = Counter((label, by_allele.get(min(alleles))) for alleles, label in theirs)
    total, same = pairs.total(), pairs["TP", "TP"] + pairs["FP", "FP"]
    unpaired = pairs["TP", None] + pairs["FP", None]
    return total, f"{same / total:.2%}", pairs["FP", "TP"], pairs["TP", "FP"], unpaired


def main():
    data, work = shared() / "data", scratch("evaluate-agreement")
    reference = subprocess.check_output([shared() / "bench" / "reference"], text=True).strip()
    bases = pysam.FastaFile(reference).fetch("20").upper()
    rows = []
    for kind in ("indel", "snp"):
        labelled = data / "context" / f"gatk38.{kind}.happy.vcf.gz"
        inputs = {
            "the original files": (
                ("--truth", data / "chr20" / "giab-hg001.vcf.gz"),
                (data / "context" / f"gatk38.{kind}.vcf.gz",),
            ),
            "hap.py's respelled records": (
                ("--truth", labelled, "--truth-sample", "TRUTH"),
                ("--sample", "QUERY", labelled),
            ),
        }
        theirs = list(labels(labelled, bases))
        for name, (truth, calls) in inputs.items():
            run(BCALLER, "evaluate", "-f", reference, "-o", work, *truth, *calls)
            ours = labels(work / "annotated.vcf.gz", bases)
            rows.append((kind, name, *agreement(theirs, ours)))
    print_table(
        "Agreement with hap.py's TP and FP labels: GATK calls of NA12878, chr20",
        ("type", "input", "labels", "agree", "FP made TP", "TP made FP", "not paired"),
        rows,
    )


if __name__ == "__main__":
    main()
