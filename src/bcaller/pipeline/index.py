"""Index a FASTA, BAM or CRAM into another folder, since its own may be read-only or shared.

htslib is called directly, since pysam would hold the GIL, and so keep a signal waiting.
"""

from contextlib import nullcontext
from pathlib import Path

from bcaller.errors import InputError
from bcaller.formats.bam.cram import is_cram
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import staged
from bcaller.native.htslib import index_as_fasta, index_as_reads


def index_fasta(fasta: Path, folder: Path) -> None:
    """Write NAME.fai and, for a bgzip file, NAME.gzi."""
    with fasta.open("rb") as handle:
        compressed = bgzf.is_bgzf(handle.read(len(bgzf.END_OF_FILE)))
    with (
        staged(folder / f"{fasta.name}.fai") as fai,
        staged(folder / f"{fasta.name}.gzi") if compressed else nullcontext() as gzi,
    ):
        if not index_as_fasta(fasta, fai, gzi):
            raise InputError(
                fasta,
                "cannot be indexed as a FASTA",
                "give a whole, plain or bgzip (not gzip) FASTA whose lines have one length",
            )


def index_reads(reads: Path, folder: Path, threads: int = 1) -> None:
    """Write NAME.crai for a CRAM, and NAME.csi for a BAM, since that fits any contig length."""
    suffix = "crai" if is_cram(reads) else "csi"
    with staged(folder / f"{reads.name}.{suffix}") as index:
        if not index_as_reads(reads, index, threads):
            raise InputError(
                reads,
                "cannot be indexed: it is unsorted, truncated, or not a BAM or CRAM",
                "sort it with `samtools sort`, or copy it again",
            )
