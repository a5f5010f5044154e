"""What the page shows, section by section. A section with nothing to show is left out."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bcaller.report import charts, columns
from bcaller.report.columns import PERCENT, WHOLE, WORDS, by_key, histograms, ratio
from bcaller.report.markup import document, note, picture, sample_table, table, tiles
from bcaller.report.schema import Figures

_WIDE = 13.3  # inches
_LARGEST_FAMILY = 30


def page(figures: Figures) -> str:
    sections = {
        "Overview": _overview,
        "Variants": _variants,
        "Reads": _reads,
        "Prior": _prior,
        "Accuracy": _accuracy,
        "Joint calls": _joint,
        "UMI families": _umis,
        "Sequence context": _context,
        "Tumour classes": _tumor,
    }
    filled = {name: html for name, build in sections.items() if (html := "".join(build(figures)))}
    count = len(figures.samples)
    return document(next(iter(figures.samples)) if count == 1 else f"{count:,} samples", filled)


def _chart(title: str, draw: Callable[..., None], data: Any, *more: Any, height: float = 0) -> str:
    """Nothing if there is no data. With a `height`, it takes the page's width."""
    if not data:
        return ""
    size = (_WIDE, height) if height else ()
    return picture(title, charts.svg(lambda figure: draw(figure, data, *more), *size), bool(height))


def _overview(figures: Figures) -> Iterator[str]:
    yield (tiles if len(figures.samples) == 1 else sample_table)(figures, columns.HEADLINE)


def _variants(figures: Figures) -> Iterator[str]:
    if not figures.each("calls"):
        return
    depths, balance, fractions, lengths = (
        histograms(figures, "calls", name)
        for name in ("depths", "allele_balance", "allele_fractions", "indel_lengths")
    )
    above = "calls with at least this"
    yield _chart("Depth at calls", charts.at_least, depths, "fragments", above)
    axes: tuple[Any, str, str] = (
        np.arange(21) / 20,
        "share of fragments with the ALT",
        "heterozygotes",
    )
    yield _chart("Allele balance", charts.distribution, balance, *axes)
    yield _chart("Allele fractions", charts.at_least, fractions, "fraction of molecules", above)
    axes = np.arange(-20, 21), "bases lost or gained (20 stands for more too)", "indels"
    yield _chart("Indel lengths", charts.distribution, lengths, *axes)
    yield sample_table(figures, columns.VARIANTS)
    yield note("Only records that pass count. Each ALT in a genotype is one SNP or indel.")


def _dropped(title: str, fates: dict[str, dict[str, int]]) -> str:
    if not any(sum(each.values()) > each["used"] for each in fates.values()):
        return ""
    return _chart(title, charts.totals, fates, "share of all reads", "used")


def _reads(figures: Figures) -> Iterator[str]:
    if fates := figures.each("reads"):
        named = (
            each._replace(title=each.title.replace("_", " ").capitalize().replace("qc", "QC"))
            for each in by_key(figures, "reads")
        )
        yield _dropped("Reads dropped, and why", fates) or note("No read was dropped.")
        yield sample_table(figures, named)


def _prior(figures: Figures) -> Iterator[str]:
    if prior := figures.run.get("prior"):
        contigs, title = prior["contigs"], f"The prior, in windows of {prior['window']:,} bases"
        if len(contigs) < prior["contigs_with_alleles"]:
            title += f", on the longest {len(contigs)} of {prior['contigs_with_alleles']:,} contigs"
        height = max(2.2, 0.9 + 0.36 * len(contigs))
        yield _chart(title, charts.prior_tracks, contigs, height=height)
    if changes := sample_table(figures, columns.PRIOR):
        yield note("Genotypes that the prior changed:") + changes
        yield note(
            "Genotypes (GT) beside the best from the reads alone (PL). Added: the reads favour the"
            " reference, or nothing. Altered: they favour another variant genotype. Removed: they"
            " favour a variant, but GT is 0/0. A site that was left out of the VCF is not counted,"
            " and the allowance for artefacts counts as part of the prior."
        )


def _accuracy(figures: Figures) -> Iterator[str]:
    if not (scores := figures.each("evaluation")):
        return
    for kind, word in (("snp", "SNP"), ("indel", "Indel")):
        curves = {name: part.get("curves", {}).get(kind) for name, part in scores.items()}
        drawn = {name: points for name, points in curves.items() if points}
        yield _chart(f"{word} precision and recall, by QUAL", charts.precision_recall, drawn)
    bins = [each for part in scores.values() for each in part.get("calibration", ())]
    yield _chart("Calibration, with 95% intervals", charts.calibration, bins)
    yield sample_table(figures, columns.SCORES)
    yield note("Against each sample's truth. A wrong genotype is both false and missed.")


def _joint(figures: Figures) -> Iterator[str]:
    yield sample_table(figures, columns.JOINT)


def _umis(figures: Figures) -> Iterator[str]:
    sizes: dict[str, Counter[float]] = {}
    for sample, counts in histograms(figures, "umi", "family_sizes").items():
        for size, count in counts.items():
            sizes.setdefault(sample, Counter())[min(size, _LARGEST_FAMILY)] += count
    label = f"read pairs of one strand ({_LARGEST_FAMILY} stands for more too)"
    axes = np.arange(1, _LARGEST_FAMILY + 1), label, "families"
    yield _chart("Family sizes", charts.distribution, sizes, *axes)
    fates = {sample: part["reads"] for sample, part in figures.each("umi").items()}
    yield _dropped("Reads in no consensus, and why", fates)
    yield sample_table(figures, columns.UMI)


def _context(figures: Figures) -> Iterator[str]:
    if model := figures.run.get("context_model"):
        titles = "Held-out calls", "AUROC", "Calibration error", "Errors", "With a filter at 0.5"
        names = "calls", "auroc", "calibration_error", "errors_before", "errors_after"
        yield table(titles, (WHOLE, ".3f", ".3f", WHOLE, WHOLE), [[model[each] for each in names]])
    effects = figures.run.get("context_attribution")
    yield _chart("How each base sways the model", charts.attribution, effects, height=2.2)
    if worst := figures.run.get("contexts"):
        rows = [[*row, ratio(row[2], row[1])] for row in worst]
        heads = "Bases beside the call", "Calls", "Wrong", "Share wrong"
        yield table(heads, (WORDS, WHOLE, WHOLE, PERCENT), rows)


def _tumor(figures: Figures) -> Iterator[str]:
    types, reads = figures.each("tumor_type"), figures.each("tumor_reads")
    chances = {sample: part["probabilities"] for sample, part in types.items()}
    yield _chart("From the spectrum", charts.totals, chances, "mean probability")
    yield _chart("From single reads", charts.totals, reads, "share of reads", "normal")
    yield sample_table(figures, columns.TUMOR)
    counts = (each._replace(title=f"{each.title} reads") for each in by_key(figures, "tumor_reads"))
    yield sample_table(figures, counts)
    if types or reads:
        yield note(
            "For research, not diagnosis. A healthy sample gets a class too, and some of its reads"
            " a tumour's: compare with a control that was prepared in the same way."
        )
