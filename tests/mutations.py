"""Small inputs for every tool, seeded ways to damage them, and a verdict on each run."""

import gzip
import io
import os
import random
import shutil
import struct
import traceback
from contextlib import chdir, redirect_stderr
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pysam
from consensus_files import GENOME, noisy_library, records, single
from gene_tables import write_table
from read_files import odd_reads, other_base, tiled_reads
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.cli.main import main
from bcaller.formats.io import bgzf
from bcaller.tumor.reads import network

# Long enough for several windows of an index.
CONTIGS = {"one": GENOME["one"] + random_bases(31_000, 3), "two": GENOME["two"]}
_ISLANDS = (5000, 20_000, 36_000)
_BLOCK = 8000
_EDGE_BYTES = (0, 1, 4, 15, 16, 127, 128, 255)
_EDGE_WORDS = (-2, -1, 0, 1, 2, 39_990, 1 << 16, 1 << 28, 1 << 29, 2**31 - 200, 2**31 - 1, -(2**31))

# Each writes below out/, and is given its input last.
COMMANDS = {
    "call": "call -f ref.fa -o out/x.vcf.gz --gvcf out/g.vcf.gz --callable out/x.bed",
    "call low-frequency": "call --model low-frequency -f ref.fa -o out/x.vcf.gz",
    "consensus group": "consensus group -f ref.fa -o out/x.bam --metrics out/x.json",
    "consensus call": "consensus call -f ref.fa -o out/x.bam --metrics out/x.json",
    "consensus duplex": "consensus call --strategy paired --min-reads 1,1,0 -f ref.fa -o out/x.bam",
    "tumor classify": "tumor classify -f ref.fa --model tumor.json -o out/x",
    "evaluate": "evaluate -f ref.fa -o out --truth truth.vcf",
    "prior": "prior -f ref.fa -o out/x.h5",
    "context predict": "context predict -f ref.fa --model context.json -o out/x.vcf.gz",
}
READ_TOOLS, VCF_TOOLS = list(COMMANDS)[:6], list(COMMANDS)[6:]
_REGIONS = ["-r", "one:17000-40000", "-r", "one:1-1500", "-r", "two"]


def _stored(data):
    """Blocks whose sizes do not depend on what they hold, so that an index stays right."""
    blocks = (bgzf.compress(data[at : at + _BLOCK], 0) for at in range(0, len(data), _BLOCK))
    return b"".join(blocks) + bgzf.END_OF_FILE


def _write_reads():
    rows, sequence = noisy_library(1, 25, distant=0.2), CONTIGS["one"]
    for start in _ISLANDS:
        island = sequence[start : start + 300]
        edits = [(120, 1, other_base(island[120])), (170, 3, "")]
        for number, read in enumerate(tiled_reads(island, edits) + odd_reads(island, start, 8)):
            even = isinstance(read.qualities, int)
            rows += [
                single(
                    f"{start}:{number}",
                    read.bases.replace("=", "A"),
                    [read.qualities] * len(read.bases) if even else read.qualities,
                    *("XB:B:s,1,2", "RG:Z:a", f"RX:Z:AC-{random_bases(3, number)}", "CB:Z:cell"),
                    start=start + read.start,
                    flag=read.flag & 16,
                    cigar=read.cigar,
                )
            ]
    lines = ["@HD\tVN:1.6\tSO:coordinate", "@RG\tID:a\tSM:s\tLB:lib", "@PG\tID:aligner"]
    lines += [f"@SQ\tSN:{name}\tLN:{len(bases)}" for name, bases in CONTIGS.items()]
    rows.sort(key=lambda row: (row[2], row[3]))
    lines += ["\t".join(map(str, row)) for row in rows]
    Path("reads.sam").write_text("\n".join(lines) + "\n")
    for name, kind in (("reads.bam", ["-b"]), ("reads.cram", ["-C", "-T", "ref.fa"])):
        pysam.view(*kind, "--no-PG", "-o", name, "reads.sam", catch_stdout=False)
    shutil.copy("reads.bam", "csi.bam")
    Path("stored.bam").write_bytes(_stored(gzip.decompress(Path("reads.bam").read_bytes())))
    for words in (["reads.bam"], ["stored.bam"], ["reads.cram"], ["-c", "csi.bam"]):
        pysam.index(*words)
    assert run("consensus group --strategy paired -o grouped.bam reads.bam")[0] == 0


def _write_variants():
    rng, rows = random.Random(0), []
    for name, bases in CONTIGS.items():
        for at in range(100, len(bases) - 100, 400):
            ref = bases[at - 1 : at + rng.choice([0, 0, 2])]
            alt = ref[0] if len(ref) > 1 else rng.choice([other_base(ref), ref + "GT"])
            rows += [[name, at, ".", ref, alt, 50, "PASS", "AC=3;AN=100", "GT:DP", "0/1:30"]]
    text = vcf_text({name: len(bases) for name, bases in CONTIGS.items()}, rows, ["s"])
    for stem, form in (("truth", "plain"), ("calls", "tbi"), ("csi", "csi"), ("binary", "bcf")):
        write_vcf(Path(stem), text, form)
    Path("stored.vcf.gz").write_bytes(_stored(text.encode()))


def _write_models():
    rng, (first, second) = np.random.default_rng(0), network.WIDTHS
    sizes = {"first": (first * 25, 64), "second": (second * 64, 64), "dense": (64, 3)}
    weights = {name: rng.normal(size=size) for name, size in sizes.items()}
    weights |= {f"{name}_bias": rng.normal(size=size[1]) for name, size in sizes.items()}
    Path("tumor.json").write_text(network.Network(["normal", "a", "b"], weights).text())
    contexts = [random_bases(12, seed) for seed in range(400)]
    wrong = [int(each[0] == "A") for each in contexts]
    write_table(Path("contexts.tsv"), {"context": contexts, "wrong": wrong})
    assert main(["context", "train", "-o", "context.json", "contexts.tsv"]) == 0


def build(folder):
    with chdir(folder):
        write_fasta(Path("ref.fa"), CONTIGS)
        _write_reads()
        _write_variants()
        _write_models()
    return folder


def any_bytes(data, rng):
    data = bytearray(data)
    at, how = rng.randrange(len(data)), rng.random()
    if how < 0.1:
        return data[:at]
    data[at] = data[at] ^ 1 << rng.randrange(8) if how < 0.7 else rng.choice(_EDGE_BYTES)
    return data


def _record_starts(data):
    at = 12 + struct.unpack_from("<i", data, 4)[0]
    for _ in range(struct.unpack_from("<i", data, at - 4)[0]):
        at += 8 + struct.unpack_from("<i", data, at)[0]
    while at < len(data):
        yield at
        at += 4 + struct.unpack_from("<i", data, at)[0]


def bam_header(packed, rng):
    data = bytearray(gzip.decompress(packed))
    at = rng.randrange(next(_record_starts(data)))
    data[at] = rng.choice([data[at] ^ 1 << rng.randrange(8), *b"\0\t\n:9"])
    return _stored(data)


def bam_records(packed, rng):
    """Aimed at the fields that others are found by, under valid checksums."""
    data = bytearray(gzip.decompress(packed))
    starts = list(_record_starts(data))
    # Damage that leaves the records legal reaches furthest, so half the files get only that.
    parts = ["flag", "mate", "gap", "bases", "tags"]
    parts += rng.choice([[], ["word", "position", "head", "cigar", "name"]])
    for at in rng.sample(starts, rng.choice([1, 3, 30] if len(parts) > 5 else [10, 100])):
        size, name, operations, length = struct.unpack_from("<i8xB3xH2xi", data, at)
        cigar = at + 36 + name
        bases = cigar + 4 * operations
        tags = bases + (length + 1) // 2 + length
        part = rng.choice(parts)
        if part == "flag":
            bit = rng.randrange(12)
            data[at + 18 + bit // 8] ^= 1 << bit % 8
        elif part in ("word", "position", "mate"):
            field = {"word": rng.choice([0, 4, 20, 24]), "position": 8, "mate": 28}[part]
            struct.pack_into("<i", data, at + field, rng.choice(_EDGE_WORDS))
        elif part == "gap":  # another operation that uses as many of the read's bases
            word = cigar + 4 * rng.randrange(operations)
            count, kind = divmod(struct.unpack_from("<I", data, word)[0], 16)
            if kind in (0, 1, 4, 7, 8):
                kind = rng.choice([0, 1, 4])
            else:
                count, kind = rng.choice([0, 1, 500, 50_000, 2**28 - 1]), rng.choice([2, 3, 5, 6])
            struct.pack_into("<I", data, word, count << 4 | kind)
        else:
            edges = [at, at + 36, cigar, bases, tags, at + 4 + size]
            index = ["head", "name", "cigar", "bases", "tags"].index(part)
            values = [rng.randrange(256), rng.choice(_EDGE_BYTES), rng.choice(b"ZBHi-/A")]
            value = rng.choice(values) | 0x11 * (part == "bases")
            data[rng.randrange(*edges[index : index + 2])] = value
    return _stored(data)


def inflated_bytes(packed, rng):
    data = bytearray(gzip.decompress(packed))
    for _ in range(rng.choice([1, 3, 10])):
        data[rng.randrange(len(data))] = rng.choice([rng.randrange(256), *b"\t\n,;:=/|.-9\0"])
    return _stored(data)


# By name: the tools, their input, the file to damage, how, and whether a checksum guards it.
KINDS = {
    "BAM, compressed": (READ_TOOLS, "reads.bam", "reads.bam", any_bytes, True),
    "BAM, header": (READ_TOOLS, "stored.bam", "stored.bam", bam_header, False),
    "BAM, records": (READ_TOOLS, "stored.bam", "stored.bam", bam_records, False),
    "BAM, records with MI": (["consensus call"], "grouped.bam", "grouped.bam", bam_records, False),
    "CRAM": (READ_TOOLS, "reads.cram", "reads.cram", any_bytes, True),
    "BAI": (READ_TOOLS, "reads.bam", "reads.bam.bai", any_bytes, True),
    "CSI of a BAM": (READ_TOOLS, "csi.bam", "csi.bam.csi", any_bytes, True),
    "CRAI": (READ_TOOLS, "reads.cram", "reads.cram.crai", any_bytes, True),
    "FAI, with reads": (READ_TOOLS, "reads.bam", "ref.fa.fai", any_bytes, True),
    "FAI, with a VCF": (VCF_TOOLS, "calls.vcf.gz", "ref.fa.fai", any_bytes, True),
    "VCF, compressed": (VCF_TOOLS, "calls.vcf.gz", "calls.vcf.gz", any_bytes, True),
    "VCF, text": (VCF_TOOLS, "stored.vcf.gz", "stored.vcf.gz", inflated_bytes, False),
    "BCF": (VCF_TOOLS, "binary.bcf", "binary.bcf", any_bytes, True),
    "TBI": (VCF_TOOLS, "calls.vcf.gz", "calls.vcf.gz.tbi", any_bytes, True),
    "CSI of a VCF": (VCF_TOOLS, "csi.vcf.gz", "csi.vcf.gz.csi", any_bytes, True),
}


def _content(path):
    if path.suffix == ".bam":
        return [(each.flag, each.reference_start, each.query_sequence) for each in records(path)]
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def outputs():
    return sorted(path for path in Path("out").rglob("*") if path.is_file())


def run(tool, *words):
    """In the folder that `build` filled. Returns the status, the messages and what was written."""
    shutil.rmtree("out", ignore_errors=True)
    with redirect_stderr(io.StringIO()) as messages:
        status = main([*COMMANDS.get(tool, tool).split(), *map(str, words)])
    return status, messages.getvalue(), {path.name: _content(path) for path in outputs()}


def is_refusal(status, messages, written):
    lines = messages.splitlines()
    return status == 1 and not written and lines[-1].startswith("bcaller: error: ")


_clean = {}


def verdict(folder, kind, tool, seed):
    """`refused`, `same`, `accepted` where the damage made another legal file, or else a fault."""
    _, given, name, damage, is_guarded = KINDS[kind]
    words = [*_REGIONS * (name != given and seed % 2), given]  # regions are what an index is for
    with chdir(folder):
        if (key := (folder, tool, *words)) not in _clean:
            _clean[key] = run(tool, *words)
            assert _clean[key][0] == 0, _clean[key][1]
        path = Path(name)
        whole, times = path.read_bytes(), path.stat()
        path.write_bytes(damage(whole, random.Random(f"{kind} {tool} {seed}")))
        try:
            status, messages, written = run(tool, *words)
        except Exception:
            return traceback.format_exc(-3, chain=False)
        finally:
            path.write_bytes(whole)
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    if "out of memory" in messages:  # no file this small needs much
        return f"greedy: {messages}"
    if status:
        return "refused" if is_refusal(status, messages, written) else f"unclear: {messages}"
    if written == _clean[key][2]:
        return "same"
    return f"misread: {messages}" if is_guarded else "accepted"
