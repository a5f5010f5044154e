"""Errors with no prior, beside bcftools: on simulated HG001, on real reads, and in a trio."""

import subprocess

import numpy as np
import pysam
from harness import BCALLER, bcftools_call, print_table, run, score, scratch, shared
from samples import Sample, made, real

HEADER = ("SNP / indel errors", "BCaller", "bcftools", "bcftools -X illumina")
HELD_OUT_MEGABASES = (17, 34, 47)  # development used 5, 12, 40 and 55
FULL_DEPTH = ("na12878-novaseq-chr21", "na12878-hiseq2000-chr20", "na12878-exome-garvan-chr20")


def errors(sample: Sample) -> np.ndarray:
    calls = (sample.call("plain"), sample.peer(), sample.peer("-X", "illumina"))
    return np.array([sample.errors(each) for each in calls])


def rows(tallies: dict[str, np.ndarray]) -> list[list[str]]:
    return [
        [name, *(f"{snps} / {indels}" for snps, indels in each)] for name, each in tallies.items()
    ]


def simulated() -> None:
    tallies = {
        f"chr20 {at}-{at + 3} Mb": errors(made("HG001", 30, at, at)) for at in HELD_OUT_MEGABASES
    }
    tallies["all"] = total = sum(tallies.values())
    print_table("Simulated HG001 at 30x", HEADER, rows(tallies))
    print(f"\nBCaller makes {total[0].sum() / total[2].sum():.2f} of the errors of -X illumina.")


def real_reads() -> None:
    tallies = {name: errors(real(name)) for name in FULL_DEPTH}
    tallies["all at full depth"] = pooled = sum(tallies.values())
    shallow = {
        "na12878-novaseq-chr21, 8x": errors(real(FULL_DEPTH[0]).subsampled(1, 0.25)),
        "na12878-novaseq-chr21, 4x": errors(real(FULL_DEPTH[0]).subsampled(1, 0.125)),
        "na12878-lowdepth-chr20": errors(real("na12878-lowdepth-chr20")),
    }
    print_table(
        "Real reads", HEADER, rows(tallies | shallow | {"all": pooled + sum(shallow.values())})
    )


def amplified() -> None:
    library, virus = real("hg002-hiseqx-chr20"), real("sarscov2-amplicon")
    tallies = {
        library.name: errors(library),
        f"{library.name}, 33x": errors(library.subsampled(1, 0.4)),
    }
    print_table("An amplified library", HEADER, rows(tallies))
    options = ("--ploidy", 1, "--primers", virus.reads.with_name("primers.bed"))
    control = virus._replace(name="control", reads=virus.reads.with_name("control.bam"))
    with pysam.VariantFile(str(control.call("plain", *options))) as vcf:
        false = sum("PASS" in record.filter for record in vcf)
    table = [(sum(virus.errors(virus.call("plain", *options))), false)]
    print_table("SARS-CoV-2 amplicons", ("errors", "calls in the control"), table)


def mendelian_errors(path: object) -> tuple[int, int]:
    """Sites at which the first sample cannot be the child of the other two, and sites in all."""
    with pysam.VariantFile(str(path)) as vcf:
        trios = [
            [sample["GT"] for sample in record.samples.values()]
            for record in vcf
            if set(record.filter) <= {"PASS"}
        ]
    trios = [trio for trio in trios if None not in sum(trio, ())]
    possible = sum(
        any(one in father and other in mother for one, other in (child, child[::-1]))
        for child, father, mother in trios
    )
    return len(trios) - possible, len(trios)


def trio() -> None:
    child, folder = real("ceu-trio-chr20"), scratch("calls")
    reads = [child.reads, *sorted(child.reads.parent.glob("NA*.bam"))]
    run(BCALLER, "call", "-f", child.reference, "-o", folder / "trio.vcf.gz", *reads)
    bcftools_call(child.reference, folder / "trio.bcftools.vcf.gz", "-X", "illumina", *reads)
    callers = {"BCaller": "trio.vcf.gz", "bcftools -X illumina": "trio.bcftools.vcf.gz"}
    table = [(name, *mendelian_errors(folder / file)) for name, file in callers.items()]
    print_table("The CEU trio, called jointly", ("caller", "Mendelian errors", "sites"), table)


def other_platforms() -> None:
    hifi = real("hg002-hifi-revio-chr20")
    scores = score(hifi.call("plain"), hifi.truth, hifi.confident, hifi.reference)
    table = [
        (kind, each["truth"], each["errors"], f"{each['f1']:.3f}") for kind, each in scores.items()
    ]
    print_table("PacBio HiFi", ("type", "true", "errors", "F1"), table)
    virus, folder = shared() / "data/reads/sarscov2-illumina", scratch("calls")
    ours, theirs = folder / "virus.vcf.gz", folder / "virus.bcftools.vcf.gz"
    run(BCALLER, "call", "-f", virus / "ref.fa", "--ploidy", 1, "-o", ours, virus / "reads.bam")
    bcftools_call(virus / "ref.fa", theirs, virus / "reads.bam")
    query = ["bcftools", "query", "-f", "%POS %REF %ALT\n", "-i"]
    found = [
        set(subprocess.check_output([*query, condition, path], text=True).splitlines())
        for path, condition in ((ours, 'FILTER="PASS"'), (theirs, 'GT="AA"'))
    ]
    print_table(
        "SARS-CoV-2, which has no truth set",
        ("BCaller --ploidy 1", "bcftools, homozygous", "both"),
        [(*map(len, found), len(found[0] & found[1]))],
    )


if __name__ == "__main__":
    simulated()
    real_reads()
    amplified()
    trio()
    other_platforms()
