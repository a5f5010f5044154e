"""Write the small FASTAs and VCFs that tests read."""

import gzip
import random

import pysam
import pysam.bcftools

from bcaller.formats.genome.reference import Reference

VCF_FORMS = ["plain", "gzip", "bgzip", "tbi", "csi", "bcf", "indexed-bcf", "raw-bcf"]
_DEFINITIONS = [
    'FILTER=<ID=low,Description="">',
    'INFO=<ID=AC,Number=A,Type=Integer,Description="">',
    'INFO=<ID=AN,Number=1,Type=Integer,Description="">',
    'INFO=<ID=AF,Number=A,Type=Float,Description="">',
    'FORMAT=<ID=GT,Number=1,Type=String,Description="">',
    'FORMAT=<ID=DP,Number=1,Type=Integer,Description="">',
]


def random_bases(length, seed=0, letters="ACGT"):
    return "".join(random.Random(seed).choices(letters, k=length))


def write_fasta(path, contigs):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    pysam.faidx(str(path))
    return Reference(path)


def vcf_text(lengths, records, samples=()):
    """`records` are rows of cells. A length of None leaves the contig's line without one."""
    contigs = (
        f"contig=<ID={name}{f',length={length}' if length else ''}>"
        for name, length in lengths.items()
    )
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
    columns += ["FORMAT", *samples] if samples else []
    header = "".join(f"##{line}\n" for line in ("fileformat=VCFv4.2", *contigs, *_DEFINITIONS))
    return header + "".join("\t".join(map(str, row)) + "\n" for row in (columns, *records))


def write_vcf(stem, text, form="plain"):
    """Save in one of VCF_FORMS, and return the path."""
    plain, zipped, bcf = (stem.with_suffix(suffix) for suffix in (".vcf", ".vcf.gz", ".bcf"))
    plain.write_text(text)
    if form == "plain":
        return plain
    if form.endswith("bcf"):
        kind = "-Ou" if form == "raw-bcf" else "-Ob"
        pysam.bcftools.view(kind, "-o", str(bcf), str(plain), catch_stdout=False)
        if form == "indexed-bcf":
            pysam.bcftools.index("-f", str(bcf))
        return bcf
    if form == "gzip":
        zipped.write_bytes(gzip.compress(text.encode()))
    else:
        pysam.tabix_compress(str(plain), str(zipped), force=True)
    if form in ("tbi", "csi"):
        pysam.tabix_index(str(zipped), preset="vcf", csi=form == "csi", force=True)
    return zipped
