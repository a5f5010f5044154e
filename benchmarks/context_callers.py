"""Whether a learned filter removes the indel errors of bcftools, freebayes and BCaller.

The reads are simulated from HG001's variants over three regions of chr20, which are pooled.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import BCALLER, print_table, run, scratch
from samples import NOVASEQ, REAL_DEPTHS, Sample, chr20, made, real

from bcaller.context.fit import LEAST_CALLS

MEGABASES = (17, 34, 47)
DEPTHS = {"4x": 0.133, "15x": 0.5, "30x": 1}


def freebayes(sample: Sample) -> Path:
    """Its calls from QUAL 1, since by default it also lists what it takes to be no variant."""
    output = scratch("calls") / f"{sample.name}.freebayes.vcf.gz"
    if not output.exists():
        partial = output.with_suffix(".partial")
        script = 'set -o pipefail; freebayes -f "$0" "$1" | bcftools view -i "QUAL>=1" -Oz -o "$2"'
        run("bash", "-c", script, sample.reference, sample.reads, partial)
        partial.rename(output)
    return output


CALLERS: dict[str, Callable[[Sample], Path]] = {
    "bcftools": Sample.peer,
    "freebayes": freebayes,
    "BCaller": lambda sample: sample.call("context"),
}


def evaluated(sample: Sample, caller: str) -> Path:
    folder = scratch("context-callers") / f"{sample.name}.{caller}"
    truth = "--truth", sample.truth, "--confident", sample.confident
    run(BCALLER, "evaluate", "-f", sample.reference, "-o", folder, *truth, CALLERS[caller](sample))
    return folder


def held_out(folders: Sequence[Path], reference: Path, preset: str) -> dict:
    model, report = (folders[0] / f"{preset}.{kind}.json" for kind in ("model", "report"))
    options = "-f", reference, "-o", model, "--report", report, "--preset", preset
    run(BCALLER, "context", "train", *options, *(each / "annotated.vcf.gz" for each in folders))
    return json.loads(report.read_text())["held_out"]


def study(samples: Sequence[Sample], caller: str) -> list[object]:
    folders = [evaluated(sample, caller) for sample in samples]
    scores = [json.loads((folder / "summary.json").read_text())["indel"] for folder in folders]
    right, false, missed = (sum(each[key] for each in scores) for key in ("tp_query", "fp", "fn"))
    errors = false + missed
    if false < LEAST_CALLS:
        return [right + false, false, *["too few"] * 4, errors, "", ""]
    reports = [held_out(folders, samples[0].reference, each) for each in ("default", "contextnn")]
    baselines = reports[0]["baseline_auroc"]
    areas = [
        *(each["auroc"] for each in reports),
        baselines["QUAL"],
        baselines["homopolymer_length"],
    ]
    # A report counts false calls kept and true calls dropped; the caller's misses stay.
    after = [errors - each["errors_before"] + each["errors_after"] for each in reports]
    return [right + false, false, *(f"{area:.3f}" for area in areas), errors, *after]


def on_real_reads(held: str) -> list[object]:
    """BCaller's errors on one real library, before and after trees that the others trained."""

    def thinned(name: str) -> list[Sample]:
        return [real(name).subsampled(seed, 10 / REAL_DEPTHS[name]) for seed in range(1, 5)]

    trained_on = [real("na12878-lowdepth-chr20")]
    trained_on += (
        each for name in REAL_DEPTHS if name not in (held, NOVASEQ) for each in thinned(name)
    )
    labelled = [evaluated(each, "BCaller") / "annotated.vcf.gz" for each in trained_on]
    calls = {each: CALLERS["BCaller"](each) for each in thinned(held)}
    errors = [sum(sample.haplotype_errors(own) for sample, own in calls.items())]
    for kind in ("snps", "indels"):
        model = scratch("context-callers") / f"without-{held}.{kind}.json"
        options = "-f", chr20(), "-o", model, "--variants", kind, "--block", 20_000
        run(BCALLER, "context", "train", *options, *labelled)
        errors.append(0)
        for sample, own in calls.items():
            filtered = model.with_name("filtered.vcf.gz")
            options = "-f", sample.reference, "-o", filtered, "--model", model, "--filter-at", 0.5
            run(BCALLER, "context", "predict", *options, own)
            errors[-1] += sample.haplotype_errors(filtered)
    return [held, *errors]


def main() -> None:
    header = "held out, four times at 10x", "errors", "with SNPs filtered", "with indels filtered"
    print_table("BCaller on real reads", header, map(on_real_reads, REAL_DEPTHS))
    full = [made("HG001", 30, at, at) for at in MEGABASES]
    sets = {
        depth: [sample.subsampled(1, share) if share < 1 else sample for sample in full]
        for depth, share in DEPTHS.items()
    }
    print_table(
        "Indels in held-out blocks: AUROC, and FP + FN before and after a filter at 0.5",
        [
            *("depth", "caller", "calls", "false", "default", "contextnn", "QUAL", "homopolymer"),
            *("errors", "after default", "after contextnn"),
        ],
        [[depth, caller, *study(sets[depth], caller)] for depth in DEPTHS for caller in CALLERS],
    )


if __name__ == "__main__":
    main()
