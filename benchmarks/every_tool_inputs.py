"""Inputs that only every_tool.py needs. Each is built once."""

import gzip
import subprocess
from collections.abc import Iterable
from pathlib import Path

import pysam
from harness import BCALLER, run, scratch, shared
from samples import chr20, tiled

from bcaller.formats.genome.reference import Reference
from bcaller.formats.io import bgzf
from bcaller.formats.vcf.writer import header_text, vcf_writer

# Near the human exome: 200,000 of these targets spread over 3.2 Gb.
TARGET, EXONS, EXON_SPACING, GENE_SPACING = 150, 10, 5000, 160_000


def once(name: str, *words: object) -> Path:
    """The output of a bcaller command."""
    path = scratch("every_tool") / name
    if not path.exists():
        run(BCALLER, *words, "-o", path)
    return path


def repeat_contig(fasta: Path, folder: Path, copies: int) -> tuple[list[str], int]:
    """Write ref.fa, with a FASTA's one contig under many names. Returns those, and its length."""
    names = [f"copy{number}" for number in range(copies)]
    _, length, offset, *layout = Path(f"{fasta}.fai").read_text().split()
    if not (folder / "ref.fa.fai").exists():
        sequence, index = fasta.read_bytes()[int(offset) :], []
        with (folder / "ref.fa").open("wb") as file:
            for name in names:
                file.write(f">{name}\n".encode())
                index.append("\t".join([name, length, str(file.tell()), *layout]) + "\n")
                file.write(sequence)
        (folder / "ref.fa.fai").write_text("".join(index))
    return names, int(length)


def cram(folder: Path) -> Path:
    path = folder / "reads.cram"
    if not path.with_suffix(".cram.crai").exists():
        form = ("-T", folder / "ref.fa", "-O", "cram,version=3.0", "--write-index")
        run("samtools", "view", *form, "-o", path, folder / "reads.bam")
    return path


def exome(targets: int) -> Path:
    """Short targets, laid out as exons are, with an eighth of the real reads that touch them."""
    folder, source = scratch(f"every_tool/exome-{targets}"), tiled(1, 20)
    if (folder / "reads.bam.bai").exists():
        return folder
    genes = range(1000, 4_000_000, GENE_SPACING)
    starts = [gene + exon * EXON_SPACING for gene in genes for exon in range(EXONS)]
    names, length = repeat_contig(source / "ref.fa", folder, targets // len(starts))
    bed, reads = folder / "targets.bed", folder / "reads.bam"

    def write_targets(contigs: Iterable[str]) -> None:
        lines = (f"{name}\t{start}\t{start + TARGET}\n" for name in contigs for start in starts)
        bed.write_text("".join(lines))

    write_targets(["chr1"])
    sam = pysam.view("-s", "1.125", "-L", str(bed), str(source / "reads.bam"))
    write_targets(names)
    header = "@HD\tVN:1.6\tSO:coordinate\n"
    header += "".join(f"@SQ\tSN:{name}\tLN:{length}\n" for name in names)
    with subprocess.Popen(["samtools", "view", "-1", "-o", reads], stdin=subprocess.PIPE) as view:
        view.stdin.write(header.encode())
        for name in names:
            view.stdin.write(sam.replace("\tchr1\t", f"\t{name}\t").encode())
    run("samtools", "index", reads)
    return folder


def scored_calls(copies: int) -> Path:
    """Real GATK calls and GIAB's truth for chr20, repeated on contigs of other names."""
    data, folder = shared() / "data", scratch(f"evaluate-speed/{copies}")
    if (folder / "all.bed").exists():
        return folder
    names, length = repeat_contig(chr20(), folder, copies)
    sources = {
        "truth": [data / "chr20" / "giab-hg001.vcf.gz"],
        "calls": [data / "context" / f"gatk38.{kind}.vcf.gz" for kind in ("snp", "indel")],
    }
    for side, paths in sources.items():
        texts = [lines_of(path) for path in paths]
        header = [line for line in texts[0] if line[:1] == b"#" and b"##contig" not in line]
        header[-1:-1] = [f"##contig=<ID={name},length={length}>\n".encode() for name in names]
        records = [line[2:] for text in texts for line in text if line.startswith(b"20\t")]
        records.sort(key=lambda line: int(line.split(b"\t", 2)[1]))
        with pysam.BGZFile(str(folder / f"{side}.vcf.gz"), "wb") as vcf:
            vcf.write(b"".join(header))
            for name in names:
                vcf.write(name.encode() + name.encode().join(records))
    (folder / "all.bed").write_text("".join(f"{name}\t0\t{length}\n" for name in names))
    return folder


def lines_of(path: Path) -> list[bytes]:
    return gzip.decompress(path.read_bytes()).splitlines(keepends=True)


def repeated_records(vcf: Path, copies: int) -> Path:
    path = scratch("every_tool") / f"{copies}x.{vcf.name}"
    lines = (line if line.startswith(b"#") else line * copies for line in lines_of(vcf))
    path.write_bytes(gzip.compress(b"".join(lines), 1))
    return path


def spectra(samples: int) -> Path:
    """Real spectra, evenly picked or repeated under new names."""
    header, *rows = lines_of(shared() / "data" / "tumor" / "spectra.train.tsv.gz")
    picked = (b"%d-%s" % (at, rows[at * len(rows) // samples]) for at in range(samples))
    path = scratch("every_tool") / f"spectra-{samples}.tsv"
    path.write_bytes(header + b"".join(picked))
    return path


def real_mafs() -> list[Path]:
    return sorted((shared() / "data" / "tumor" / "maf").iterdir())


def patient_mafs(patients: int) -> list[Path]:
    """A file for each patient, as the GDC gives them out."""
    by_patient: dict[str, list[bytes]] = {}
    for maf in real_mafs():
        header, *rows = lines_of(maf)
        column = header.split(b"\t").index(b"Tumor_Sample_Barcode")
        for row in rows:
            by_patient.setdefault(row.split(b"\t")[column][:12].decode(), [header]).append(row)
    paths = [scratch("every_tool/mafs") / f"{name}.maf" for name in by_patient][:patients]
    for path in paths:
        path.write_bytes(b"".join(by_patient[path.stem]))
    return paths


def vcf_parts(calls: Path, copies: int) -> tuple[Path, list[Path]]:
    """A reference, and the calls of one tiled contig as an indexed VCF for each of its contigs."""
    folder = scratch(f"every_tool/parts-{copies}")
    names, _ = repeat_contig(tiled(1, 20) / "ref.fa", folder, copies)
    reference, lines = Reference(folder / "ref.fa"), [each.decode() for each in lines_of(calls)]
    definitions = [each[2:-1] for each in lines if each.startswith(("##INFO", "##FORMAT"))]
    header = header_text(reference, definitions, ["sample"])
    records = [each.removeprefix("chr1") for each in lines if not each.startswith("#")]
    for name in names:
        if not (folder / f"{name}.vcf.gz.tbi").exists():
            with vcf_writer(folder / f"{name}.vcf.gz", reference, header) as write:
                write(bgzf.compress((name + name.join(records)).encode()))
    return folder / "ref.fa", [folder / f"{name}.vcf.gz" for name in names]
