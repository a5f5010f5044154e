"""The figures that have one value for each sample, as the page and MultiQC both list them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bcaller.report.schema import Figures

WHOLE, TENTHS, HUNDREDTHS, SCORE, PERCENT, WORDS = ",.0f", ",.1f", ".2f", ".4f", ".1%", "s"


class Column(NamedTuple):
    title: str
    part: str
    value: Callable[[Any], Any]  # from that part; None if there is none
    form: str = WHOLE

    def values(self, figures: Figures) -> dict[str, Any]:
        found = {sample: self.value(part) for sample, part in figures.each(self.part).items()}
        return {sample: value for sample, value in found.items() if value is not None}


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _at(*keys: str) -> Callable[[Any], Any]:
    def value(part: Any) -> Any:
        for key in keys:
            part = None if part is None else part.get(key)
        return part

    return value


def _indels(calls: Any) -> int:
    return calls["insertions"] + calls["deletions"]


def _changed(calls: Any) -> int | None:
    if "prior" not in calls:
        return None
    return sum(calls["prior"][name] for name in ("added", "altered", "removed"))


def _changed_share(calls: Any) -> float | None:
    return ratio(_changed(calls) or 0, calls.get("prior", {}).get("compared", 0))


def _mean_size(sizes: Mapping[str, int]) -> float | None:
    return ratio(sum(int(size) * count for size, count in sizes.items()), sum(sizes.values()))


def _scores(part: str) -> tuple[Column, ...]:
    names = {
        "fp": "false",
        "fn": "missed",
        "precision": "precision",
        "recall": "recall",
        "f1": "F1",
    }
    return tuple(
        Column(f"{title} {word}", part, _at(kind, key), WHOLE if key in ("fp", "fn") else SCORE)
        for kind, title in (("snp", "SNP"), ("indel", "Indel"))
        for key, word in names.items()
    )


HEADLINE = (
    Column("Mean depth", "depth", _at("mean_depth"), TENTHS),
    Column("Reads used", "reads", lambda fates: ratio(fates["used"], sum(fates.values())), PERCENT),
    Column("SNPs", "calls", _at("snps")),
    Column("Indels", "calls", _indels),
    Column("Ti/Tv", "calls", _at("ti_tv"), HUNDREDTHS),
    Column("Changed by the prior", "calls", _changed),
    Column("SNP F1", "evaluation", _at("snp", "f1"), SCORE),
    Column("Indel F1", "evaluation", _at("indel", "f1"), SCORE),
)
VARIANTS = (
    *(Column(name.capitalize(), "calls", _at(name)) for name in ("insertions", "deletions")),
    Column("Other alleles", "calls", lambda calls: calls["others"] or None),
    *(Column(name.capitalize(), "calls", _at(name)) for name in ("heterozygous", "homozygous")),
    Column("Het/hom", "calls", lambda c: ratio(c["heterozygous"], c["homozygous"]), HUNDREDTHS),
    Column("Filtered", "calls", _at("filtered")),
)
PRIOR = (
    *(
        Column(name.capitalize(), "calls", _at("prior", name))
        for name in ("compared", "added", "altered", "removed")
    ),
    Column("Changed", "calls", _changed_share, ".2%"),
)
SCORES = _scores("evaluation")
JOINT = (
    Column("SNPs", "joint_calls", _at("snps")),
    Column("Indels", "joint_calls", _indels),
    Column("Ti/Tv", "joint_calls", _at("ti_tv"), HUNDREDTHS),
    Column("Changed by the prior", "joint_calls", _changed),
    *(each for each in _scores("joint_evaluation") if each.title.endswith("F1")),
)
UMI = (
    Column("Reads in", "umi", _at("input_reads")),
    Column("Used", "umi", lambda umi: ratio(umi["reads"]["used"], umi["input_reads"]), PERCENT),
    Column("Molecules", "umi", _at("molecules")),
    Column("Mean family size", "umi", lambda umi: _mean_size(umi["family_sizes"]), HUNDREDTHS),
    Column("With both strands", "umi", _at("duplex_yield"), PERCENT),
    Column("Consensus reads", "umi", _at("reads_written")),
)
TUMOR = (
    Column("Likeliest class", "tumor_type", _at("predicted"), WORDS),
    Column("Probability", "tumor_type", _at("probability"), HUNDREDTHS),
    Column("Mutations", "tumor_type", _at("mutations")),
    Column("Status", "tumor_type", lambda found: found["status"].replace("_", " "), WORDS),
)


def by_key(figures: Figures, part: str) -> tuple[Column, ...]:
    """For a part that holds counts by name: a column for each name that any sample has."""
    names = (name for counts in figures.each(part).values() for name in counts if counts[name])
    return tuple(Column(name, part, _at(name)) for name in dict.fromkeys(names))


def histograms(figures: Figures, part: str, name: str) -> dict[str, dict[float, int]]:
    """By sample, for those that have any count."""
    return {
        sample: {float(value): count for value, count in found[name].items()}
        for sample, found in figures.each(part).items()
        if found[name]
    }
