"""Patients' somatic mutations, as one MAF for each class of tumour."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bcaller.formats.genome.alleles import spell
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.io import bgzf
from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.native.jit import Array
from bcaller.simulate.chance import Job, generator
from bcaller.simulate.options import SimulationOptions
from bcaller.simulate.tumor_classes import Candidates

_HEADER = (
    b"Hugo_Symbol\tNCBI_Build\tChromosome\tStart_Position\tEnd_Position\tVariant_Type\t"
    b"Reference_Allele\tTumor_Seq_Allele2\tTumor_Sample_Barcode\tVariant_Classification\t"
    b"FILTER\tSource\n"
)
_BURDEN_SPREAD = 0.5  # the standard deviation of the log of a patient's mutations
_CELL = 1 << 18


def write_mafs(
    folder: Path,
    reference: Reference,
    regions: Regions,
    classes: dict[str, Array],
    options: SimulationOptions,
) -> None:
    random = generator(options.seed, Job.PATIENTS)
    shape = len(classes), options.patients
    burdens = options.mutations * random.lognormal(-(_BURDEN_SPREAD**2) / 2, _BURDEN_SPREAD, shape)
    # Twelve characters, which in a TCGA barcode name the patient.
    barcodes = [
        Text.of(f"SIM-{number + 1:02}-{patient + 1:05}" for patient in range(options.patients))
        for number in range(len(classes))
    ]
    with ExitStack() as stack:
        files = [stack.enter_context((folder / f"{name}.maf.gz").open("wb")) for name in classes]
        for file in files:
            file.write(bgzf.compress(_HEADER))
        for span in regions.cells(_CELL):
            counts = random.poisson(burdens * (span.end - span.start) / regions.bases)
            if not counts.any():
                continue
            candidates = Candidates(random, reference, span, counts.sum(axis=1).max())
            for file, spectrum, names, own in zip(
                files, classes.values(), barcodes, counts, strict=True
            ):
                alleles = candidates.alleles[candidates.choose(spectrum, own.sum())]
                patients = np.repeat(np.arange(options.patients), own)[: len(alleles)]
                places = alleles["position"].astype(np.int64) * options.patients + patients
                rows = np.unique(places, return_index=True)[1]
                lines = _lines(reference, span.contig, alleles[rows], names[patients[rows]])
                file.write(bgzf.compress(lines))
        for file in files:
            file.write(bgzf.END_OF_FILE)


def _lines(reference: Reference, contig: int, alleles: Array, barcodes: Text) -> bytes:
    """A MAF has no anchor base, and places an insertion between its start and its end."""
    deleted, inserted = (alleles[name].astype(np.int64) for name in ("deleted", "inserted"))
    kinds = (inserted == 0) + 2 * (deleted == 0)
    in_frame = (deleted + inserted) % 3 == 0
    effects = ["Missense_Mutation", "Frame_Shift_Del", "Frame_Shift_Ins"]
    effects += ["In_Frame_Del", "In_Frame_Ins"]
    ref, alt = (
        where(size > 0, Text(side.data, side.ends - size, side.ends), "-")
        for side, size in zip(spell(reference, contig, alleles), (deleted, inserted), strict=True)
    )
    return concat(
        f"Unknown\tsimulated\t{reference.names[contig]}\t",
        *(numerals(alleles["position"] + (deleted > 0)), "\t"),
        *(numerals(alleles["position"] + np.maximum(deleted, 1)), "\t"),
        *(Text.of(["SNP", "DEL", "INS"])[kinds], "\t", ref, "\t", alt, "\t", barcodes, "\t"),
        *(Text.of(effects)[kinds + 2 * in_frame], "\tPASS\tbcaller\n"),
    ).tobytes()
