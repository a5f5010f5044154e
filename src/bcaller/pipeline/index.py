"""Index a FASTA, BAM or CRAM into another folder, since its own may be read-only or shared."""

from pathlib import Path

import pysam
from pysam.utils import SamtoolsError

from bcaller.errors import InputError
from bcaller.formats import bgzf
from bcaller.formats.cram import is_cram
from bcaller.formats.output import staged


def index_fasta(fasta: Path, folder: Path) -> None:
    """Write NAME.fai and, for a bgzip file, NAME.gzi."""
    with fasta.open("rb") as handle:
        compressed = bgzf.is_bgzf(handle.read(len(bgzf.END_OF_FILE)))
    with staged(folder / f"{fasta.name}.fai") as fai:
        try:
            if compressed:
                with staged(folder / f"{fasta.name}.gzi") as gzi:
                    pysam.faidx("--fai-idx", str(fai), "--gzi-idx", str(gzi), str(fasta.absolute()))
            else:
                pysam.faidx("--fai-idx", str(fai), str(fasta.absolute()))
        except SamtoolsError as error:
            raise InputError(
                fasta,
                "cannot be indexed as a FASTA",
                "give a whole, plain or bgzip (not gzip) FASTA whose lines have one length",
            ) from error


def index_reads(reads: Path, folder: Path, threads: int = 1) -> None:
    """Write NAME.crai for a CRAM, and NAME.csi for a BAM, since that fits any contig length."""
    suffix = "crai" if is_cram(reads) else "csi"
    with staged(folder / f"{reads.name}.{suffix}") as index:
        try:
            # Indexing alone would accept a file cut between two blocks.
            pysam.quickcheck("-u", str(reads.absolute()))
            pysam.index("-c", "-@", str(threads - 1), "-o", str(index), str(reads.absolute()))
        except SamtoolsError as error:
            raise InputError(
                reads,
                "cannot be indexed: it is unsorted, truncated, or not a BAM or CRAM",
                "sort it with `samtools sort`, or copy it again",
            ) from error
