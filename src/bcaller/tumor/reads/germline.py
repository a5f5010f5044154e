"""Inherited alleles: the population's common ones, and a sample's own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import USABLE, WRONG_REF
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.genome.scattered import normalize_all
from bcaller.formats.io.remote import Location
from bcaller.formats.vcf.genotypes import called_alleles, choose_sample, has_flag, sample_column
from bcaller.formats.vcf.reader import VcfReader
from bcaller.native.jit import Array
from bcaller.prior.schema import Prior
from bcaller.stopping import scratch_folder

MIN_FREQUENCY = 0.001


def common_alleles(prior: Prior, span: Span) -> tuple[Array, Array]:
    """Sorted by key, with their frequencies."""
    alleles, counts, totals = prior.known(span)
    common = counts > MIN_FREQUENCY * totals
    return alleles[common], counts[common] / totals[common]


@contextmanager
def population(
    reference: Reference, vcfs: Sequence[Path], prior: Location | None, folder: Path
) -> Iterator[Prior | None]:
    """VCFs are read as `bcaller prior` reads them, into a file in `folder` that does not last."""
    if not vcfs:
        yield Prior(prior, reference) if prior else None
        return
    if prior:
        raise InputError("--population", "is given with --prior", "give one of them")
    from bcaller.prior.build import PriorOptions, build_prior

    with scratch_folder(folder) as scratch:
        build_prior(reference.path, vcfs, scratch / "prior.h5", PriorOptions())
        yield Prior(scratch / "prior.h5", reference)


def own_alleles(
    path: Path, reference: Reference, sample: str, contigs: set[int]
) -> dict[int, Array]:
    """By contig, the sorted keys of a VCF's called alleles; or of those flagged, if it flags any.

    Low-frequency calls hold the very mutations that are looked for, so only GERMLINE ones count.
    """
    vcf, keys = VcfReader(path), defaultdict(list)
    reference.match(vcf.contigs, path)
    column, flagged = choose_sample(vcf, sample, "--sample"), vcf.declares("INFO", "GERMLINE")
    for records in vcf:
        if (contig := reference.find(records.contig)) not in contigs:
            continue
        chosen = has_flag(records.infos, "GERMLINE") if flagged else np.ones(len(records), np.bool_)
        if vcf.samples:
            both = called_alleles(path, records, sample_column(records, column)[1].only(chosen))[1]
            sides = [(np.flatnonzero(alts.lengths), alts[alts.lengths > 0]) for alts in both]
        else:
            alts, counts = records.alts[chosen].split(",")
            sides = [(np.repeat(np.flatnonzero(chosen), counts), alts)]
        for rows, alts in sides:
            alleles, status = normalize_all(
                reference, contig, records.positions[rows], records.refs[rows], alts
            )
            if (status == WRONG_REF).any():
                raise InputError(
                    path,
                    f"has REF alleles that {reference.path} lacks",
                    "use files from the same genome build",
                )
            keys[contig].append(alleles["key"][status == USABLE])
    return {contig: np.unique(np.concatenate(parts)) for contig, parts in keys.items()}
