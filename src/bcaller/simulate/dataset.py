"""Write a whole simulated data set to a folder."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcaller import __version__
from bcaller.errors import InputError
from bcaller.formats.bam.writer import Packed, bam_writer, pack_records, sorted_header
from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Regions, Span, select_regions
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import staged
from bcaller.formats.vcf.writer import header_text, vcf_writer
from bcaller.parallel import Workers
from bcaller.progress import progress
from bcaller.simulate.donor import Donor
from bcaller.simulate.genome import write_reference
from bcaller.simulate.options import SimulationOptions
from bcaller.simulate.patients import write_mafs
from bcaller.simulate.population import COUNTS, GENOTYPE, Variants, stretches, vcf_lines
from bcaller.simulate.spikes import DEFINITIONS
from bcaller.simulate.tumor_classes import spike_spectrum, tumor_classes
from bcaller.stopping import scratch_folder

__all__ = ["SimulationOptions", "simulate"]

COMPRESSION = 1  # the fastest: these files are made to be thrown away
_SCAN_BASES = 1 << 20

log = logging.getLogger(__name__)


class _Sample(NamedTuple):
    donor: Donor
    write_truth: Callable[[bytes], object]
    write_reads: Callable[[Packed], object]
    write_spikes: Callable[[bytes], object] | None


def simulate(folder: Path, options: SimulationOptions) -> None:
    """Write the files that docs/simulate.md lists. They appear once all of them are complete."""
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "is not a folder", "name a folder to write to")
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder) as scratch:
        _write_all(scratch, options)
        with ExitStack() as renames:
            for path in sorted(scratch.iterdir()):
                path.replace(
                    renames.enter_context(
                        staged(folder / path.name, [options.fasta, options.spectra])
                    )
                )
    log.info("wrote %s and the files that it lists", folder / "samples.csv")


def _write_all(folder: Path, options: SimulationOptions) -> None:
    if options.fasta is None:
        write_reference(folder / "reference.fa", options)
    reference = Reference(options.fasta or folder / "reference.fa")
    regions = select_regions(reference, options.regions, None) or Regions.whole(reference)
    confident = _write_confident(folder / "confident.bed", reference, regions, options)
    classes = tumor_classes(options)
    if options.patients:
        write_mafs(folder, reference, confident, classes, options)
    donors = [
        Donor(
            number,
            reference,
            confident,
            options,
            spike_spectrum(classes, number, options.spike_classes),
        )
        for number in range(options.samples)
    ]
    column, umi = ("", "") if options.umi == "none" else (",umi", f",{options.umi}")
    rows = (f"{d.name},{d.name}.bam,{d.name}.truth.vcf.gz,confident.bed{umi}\n" for d in donors)
    (folder / "samples.csv").write_text(f"sample,reads,truth,confident{column}\n" + "".join(rows))

    with ExitStack() as stack:
        people = [f"person{number + 1}" for number in range(options.panel_size)]
        header = header_text(reference, [*COUNTS, GENOTYPE], people)
        write = stack.enter_context(vcf_writer(folder / "population.vcf.gz", reference, header))
        samples = [_open_sample(stack, folder, reference, donor, options) for donor in donors]
        workers = stack.enter_context(Workers(options.threads))
        advance = stack.enter_context(progress("simulating", regions.bases))
        for region in regions:
            for stretch, variants in stretches(reference, region, options):
                panel = variants.carried_by(slice(2 * options.panel_size))
                lines = vcf_lines(reference, region.contig, panel, counted=True)
                write(bgzf.compress(lines, COMPRESSION))
                extend = partial(_extend_sample, reference, region, stretch, variants)
                for _ in workers.map(extend, samples):
                    advance((stretch.end - stretch.start) / len(samples))


def _open_sample(
    stack: ExitStack, folder: Path, reference: Reference, donor: Donor, options: SimulationOptions
) -> _Sample:
    name = donor.name
    groups = [f"@RG\tID:{each}\tSM:{name}\tLB:{name}\tPL:ILLUMINA" for each in donor.read_groups]
    reads = sorted_header(reference, [*groups, f"@PG\tID:bcaller\tPN:bcaller\tVN:{__version__}"])
    truth = header_text(reference, [GENOTYPE], [name])
    spikes = vcf_writer(
        folder / f"{name}.spikes.vcf.gz", reference, header_text(reference, DEFINITIONS, [name])
    )
    return _Sample(
        donor,
        stack.enter_context(vcf_writer(folder / f"{name}.truth.vcf.gz", reference, truth)),
        stack.enter_context(bam_writer(folder / f"{name}.bam", reads)),
        stack.enter_context(spikes) if options.spikes else None,
    )


def _extend_sample(
    reference: Reference, region: Span, stretch: Span, variants: Variants, sample: _Sample
) -> None:
    own = variants.carried_by(sample.donor.haplotypes)
    sample.write_truth(bgzf.compress(vcf_lines(reference, region.contig, own, counted=False)))
    for records in sample.donor.records(region, stretch, own):
        sample.write_reads(pack_records(records, COMPRESSION))
    if sample.write_spikes and stretch.end == region.end:
        sample.write_spikes(bgzf.compress(sample.donor.spikes.finish_region(region.contig)))


def _write_confident(
    path: Path, reference: Reference, regions: Regions, options: SimulationOptions
) -> Regions:
    """All that is a fragment's length from any N or edge, where the depth tapers."""
    runs = [np.empty((0, 3), np.int64)]
    for contig, start, end in regions.cells(_SCAN_BASES):
        known = reference.fetch(contig, start, end) != N
        edges = start + np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
        runs.append(np.insert(edges, 0, contig, axis=1))
    margin = options.fragment_length
    sequenced = Regions(np.concatenate(runs)) & regions
    confident = Regions(sequenced.table() + np.array([0, margin, -margin]))
    if not confident:
        raise InputError(
            options.fasta or "the reference",
            f"has no run of over {2 * margin} bases without N to simulate",
            "choose a longer region or shorter fragments",
        )
    path.write_text(
        "".join(f"{reference.names[c]}\t{start}\t{end}\n" for c, start, end in confident)
    )
    return confident
