"""The prior's window rates along the longest contigs, averaged down to a size that can be drawn."""

from pathlib import Path

import numpy as np

from bcaller.formats.genome.reference import Reference
from bcaller.formats.io.remote import Location
from bcaller.prior.schema import Prior
from bcaller.report.schema import Part

MOST_CONTIGS = 30
_MOST_POINTS = 250
_MOST_PROBES = 200  # windows averaged for one point


def summarize_prior(path: Location, fasta: Path) -> Part:
    reference = Reference(fasta)
    prior = Prior(path, reference)
    longest = sorted(prior.contigs, key=lambda contig: -reference.lengths[contig])[:MOST_CONTIGS]
    return {
        "window": prior.window,
        "contigs_with_alleles": len(prior.contigs),
        "contigs": {
            reference.names[contig]: _track(prior, contig, reference.lengths[contig])
            for contig in sorted(longest)
        },
    }


def _track(prior: Prior, contig: int, length: int) -> Part:
    windows = -(-length // (prior.window * _MOST_POINTS))
    step, probes = windows * prior.window, min(windows, _MOST_PROBES)
    offsets = (2 * np.arange(probes) + 1) * step // (2 * probes)
    positions = np.minimum(np.arange(0, length, step)[:, None] + offsets, length - 1).ravel()
    local = prior.local(contig, positions)
    values = {
        "snp_factor": local.snp_factor,
        "indel_factor": local.indel_factor,
        "mutation_rate": prior.mutation_rates(contig, positions),
    }
    return {"length": length, "step": step} | {
        name: [float(f"{mean:.3g}") for mean in each.reshape(-1, probes).mean(axis=1)]
        for name, each in values.items()
    }
