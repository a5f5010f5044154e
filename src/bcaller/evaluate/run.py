"""Score one VCF against another, and write the results."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bcaller import __version__
from bcaller.errors import InputError
from bcaller.evaluate.annotate import annotated_blocks, header
from bcaller.evaluate.callset import CallSet
from bcaller.evaluate.compare import Rules, compare
from bcaller.evaluate.tally import Tally
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import read_bed, select_regions
from bcaller.formats.io.output import staged
from bcaller.formats.vcf.genotypes import choose_sample
from bcaller.formats.vcf.reader import VcfReader
from bcaller.formats.vcf.writer import vcf_writer
from bcaller.parallel import Workers
from bcaller.progress import progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    confident: Path | None = None
    regions: tuple[str, ...] = ()
    bed: Path | None = None
    sample: str | None = None
    truth_sample: str | None = None
    count_filtered: bool = False
    threads: int = 1


def evaluate(
    fasta: Path, truth: Path, calls: Path, output: Path, options: Options | None = None
) -> dict[str, Any]:
    """Write summary.json, curve.tsv and annotated.vcf.gz into `output`. Returns the summary."""
    options = options or Options()
    if output.exists() and not output.is_dir():
        raise InputError(output, "is not a folder", "name a folder for the results")
    reference = Reference(fasta)
    rules = Rules(
        read_bed(options.confident, reference) if options.confident else None,
        select_regions(reference, options.regions, options.bed),
        options.count_filtered,
    )
    wanted = set(range(len(reference.names)) if rules.regions is None else rules.regions.contigs)
    truth_reader, query_reader = VcfReader(truth), VcfReader(calls)
    column = choose_sample(query_reader, options.sample, "--sample")
    sample = query_reader.samples[column] if query_reader.samples else None
    if sample and options.sample not in (None, sample):
        log.warning("%s: its only sample is %s, not %s", calls, sample, options.sample)
    truth_name = options.truth_sample or options.sample or sample
    truth_column = choose_sample(truth_reader, truth_name, "--truth-sample")
    inputs = [fasta, truth, calls, options.confident, options.bed]

    with (
        Workers(options.threads) as workers,
        CallSet(truth_reader, truth_column, is_truth=True) as truth_set,
        CallSet(query_reader, column, is_truth=False) as query_set,
    ):
        for callset in (truth_set, query_set):
            callset.read(reference, wanted, workers)
        contigs = sorted(truth_set.contigs | query_set.contigs)
        tally, bounded = Tally(), 0
        vcf_header = header(reference, query_reader)
        with (
            staged(output / "summary.json", inputs) as summary_file,
            staged(output / "curve.tsv", inputs) as curve_file,
            vcf_writer(output / "annotated.vcf.gz", reference, vcf_header, inputs) as write,
            progress("comparing", sum(reference.lengths[each] for each in contigs)) as advance,
        ):
            for contig in contigs:
                sides = truth_set.load(contig), query_set.load(contig)
                comparison = compare(reference, contig, sides, (truth, calls), rules)
                tally.add(comparison)
                bounded += comparison.bounded
                name = reference.names[contig]
                for blocks in annotated_blocks(name, comparison, query_reader, workers):
                    write(blocks)
                advance(reference.lengths[contig])
                del sides, comparison  # or two contigs would be held at once
            summary = tally.summary() | {
                "sample": sample,
                "skipped": {"truth": dict(truth_set.skipped), "query": dict(query_set.skipped)},
                "bounded_clusters": bounded,
                "version": __version__,
            }
            curve_file.write_bytes(tally.curve_table())
            summary_file.write_text(json.dumps(summary, indent=2) + "\n")
    _report(summary)
    return summary


def _report(summary: dict[str, Any]) -> None:
    if summary["bounded_clusters"]:
        log.warning("%d clusters were too tangled to search in full", summary["bounded_clusters"])
    for kind, name in (("snp", "SNPs"), ("indel", "indels")):
        scores = summary[kind]
        f1 = "undefined" if scores["f1"] is None else f"{scores['f1']:.4f}"
        log.info("%s: F1 %s (TP %d, FP %d, FN %d)", name, f1, *map(scores.get, ("tp", "fp", "fn")))
