"""Count each sample's mutations by channel."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import plain
from bcaller.formats.genome.channels import CHANNELS, find_channels
from bcaller.formats.genome.reference import Reference, examples
from bcaller.formats.io.output import staged
from bcaller.formats.tables.spectra import Spectra
from bcaller.tumor.maf import MUTATION, Cohort, read_mafs
from bcaller.tumor.spectra.calls import VCF_SUFFIX, read_vcf

log = logging.getLogger(__name__)


def write_spectra(
    paths: Sequence[Path],
    fasta: Path,
    output: Path,
    plot: Path | None = None,
    sample: str | None = None,
    normal: str | None = None,
) -> None:
    if plot and plot.resolve() == output.resolve():
        raise InputError(plot, "is also the table", "give --plot another name")
    with ExitStack() as stack:
        table = stack.enter_context(staged(output, [*paths, fasta]))
        figure = stack.enter_context(staged(plot, [*paths, fasta])) if plot else None
        spectra = count_spectra(paths, Reference(fasta), sample, normal)
        table.write_text(spectra.text(), encoding="utf-8")
        if figure:
            from bcaller.tumor.spectra.plot import plot_spectra

            plot_spectra(spectra, figure)


def count_spectra(
    paths: Sequence[Path],
    reference: Reference,
    sample: str | None = None,
    normal: str | None = None,
) -> Spectra:
    """A row for each tumour of the VCFs, in order, and then each patient of the MAFs."""
    vcfs = [path for path in paths if VCF_SUFFIX.search(path.name)]
    mafs = [path for path in paths if path not in vcfs]
    if mafs and (sample or normal):
        raise InputError(mafs[0], "is read as a MAF", "leave out --sample and --normal")
    cohorts = (read_vcf(path, reference, sample, normal) for path in vcfs)
    if sample:
        joined = np.concatenate([each.mutations for each in cohorts], dtype=MUTATION)
        return _count(Cohort(joined, [sample], [""]), reference)
    parts = [_count(cohort, reference) for cohort in cohorts]
    parts += [_count(read_mafs(mafs, reference), reference)] if mafs else []
    samples = [name for part in parts for name in part.samples]
    if repeated := [name for name, count in Counter(samples).items() if count > 1]:
        raise InputError(
            f"sample {examples(repeated)}",
            "is in several files",
            "if they are all one sample's VCFs, name it with --sample; otherwise rename them",
        )
    classes = [name for part in parts for name in part.classes]
    return Spectra(samples, classes, np.concatenate([part.counts for part in parts]))


def _count(cohort: Cohort, reference: Reference) -> Spectra:
    """A mutation that a patient has twice counts once."""
    identity = ("key", "patient", "contig")
    mutations = cohort.mutations[np.lexsort([cohort.mutations[name] for name in identity])]
    changes = [np.diff(mutations[name], prepend=-1) for name in identity]
    mutations = mutations[np.any(changes, axis=0)]
    counts, placed = np.zeros((len(cohort.patients), len(CHANNELS)), np.int64), 0
    contigs, starts = np.unique(mutations["contig"], return_index=True)
    for contig, own in zip(contigs.tolist(), np.split(mutations, starts)[1:], strict=True):
        rows, channels = find_channels(reference, contig, plain(own))
        np.add.at(counts, (own["patient"][rows], channels), 1)
        placed += len(np.unique(rows))
    if placed < len(mutations):
        log.info("left out %s complex or beside an N", f"{len(mutations) - placed:,}")
    return Spectra(cohort.patients, cohort.classes, counts)
