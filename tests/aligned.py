"""Reads that BWA-MEM aligns, for alleles whose clips and unmapped mates only an aligner gives."""

import shutil
import subprocess

import numpy as np
import pysam
import pytest
from libraries import LETTERS, QUALITIES
from planted import READ_LENGTH, sequence

needs_bwa = pytest.mark.skipif(not shutil.which("bwa"), reason="needs bwa on PATH")
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def sheared(bases, variants, depth, seed, start=0, end=None):
    """Molecules of one haplotype, evenly spread from `start` to `end` on it."""
    text, rng = sequence(bases, variants)[start:end], np.random.default_rng(seed)
    count = round(depth * len(text) / (2 * READ_LENGTH))
    offsets = ((np.arange(count) + rng.random(count)) * len(text) / count).astype(int)
    drawn = zip(offsets.tolist(), rng.integers(300, 450, count).tolist(), strict=True)
    return [text[offset : offset + size] for offset, size in drawn if offset + size <= len(text)]


def _sequenced(rng, text):
    codes = np.searchsorted(LETTERS, np.frombuffer(text[:READ_LENGTH].encode(), np.uint8))
    qualities = rng.choice(QUALITIES, len(codes))
    codes ^= rng.integers(1, 4, len(codes)) * (rng.random(len(codes)) < 10 ** (qualities / -10))
    return f"{LETTERS[codes].tobytes().decode()}\n+\n{(qualities + 33).tobytes().decode()}"


def aligned_bam(genome, molecules, sample="s"):
    rng, fastq = np.random.default_rng(0), []
    for number in rng.permutation(len(molecules)).tolist():
        ends = [molecules[number], molecules[number].translate(_COMPLEMENT)[::-1]]
        fastq += [f"@r{number}\n{_sequenced(rng, end)}\n" for end in ends[:: rng.choice([1, -1])]]
    sam, bam = genome.path(".sam"), genome.path(".bam")
    subprocess.run(["bwa", "index", genome.fasta], check=True, capture_output=True)
    command = ["bwa", "mem", "-p", "-R", rf"@RG\tID:g\tSM:{sample}", "-o", sam, genome.fasta, "-"]
    subprocess.run(command, input="".join(fastq), text=True, check=True, capture_output=True)
    pysam.sort("-o", str(bam), str(sam))
    pysam.index(str(bam))
    return bam
