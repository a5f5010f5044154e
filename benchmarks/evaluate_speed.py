"""Time and memory of `bcaller evaluate`, beside a bcftools-based scorer, as the input grows."""

import json
import subprocess
import sys

import pysam
from harness import BCALLER, print_table, run, scratch, shared

PEER_COPIES = 3  # the peer holds every record in memory, so it gets the smaller inputs only
SIZES = (1, PEER_COPIES, 49)  # copies of chr20; the last has 4.8 million calls


def build(copies):
    """Real GATK calls and GIAB's truth for chr20, repeated on contigs of other names."""
    data, work = shared() / "data", scratch(f"evaluate-speed/{copies}")
    if (work / "all.bed").exists():
        return work
    reference = subprocess.check_output([shared() / "bench" / "reference"], text=True).strip()
    names = [f"copy{number}" for number in range(copies)]
    # Every contig's index entry points at the one sequence, which saves 3 GB of disk.
    (work / "ref.fa").unlink(missing_ok=True)
    (work / "ref.fa").symlink_to(reference)
    with open(f"{reference}.fai") as index:  # noqa: PTH123
        _, length, layout = index.readline().split("\t", 2)
    (work / "ref.fa.fai").write_text("".join(f"{name}\t{length}\t{layout}" for name in names))
    sources = {
        "truth": [data / "chr20" / "giab-hg001.vcf.gz"],
        "calls": [data / "context" / f"gatk38.{kind}.vcf.gz" for kind in ("snp", "indel")],
    }
    for side, paths in sources.items():
        texts = [subprocess.check_output(["gzip", "-dc", path]).splitlines(True) for path in paths]
        header = [line for line in texts[0] if line[:1] == b"#" and b"##contig" not in line]
        header[-1:-1] = [f"##contig=<ID={name},length={length}>\n".encode() for name in names]
        records = [line[2:] for text in texts for line in text if line.startswith(b"20\t")]
        records.sort(key=lambda line: int(line.split(b"\t", 2)[1]))
        with pysam.BGZFile(str(work / f"{side}.vcf.gz"), "wb") as vcf:
            vcf.write(b"".join(header))
            for name in names:
                vcf.write(name.encode() + name.encode().join(records))
    (work / "all.bed").write_text("".join(f"{name}\t0\t{length}\n" for name in names))
    return work


def main():
    rows = []
    for copies in SIZES:
        # In another process, since a child's peak memory starts from its parent's.
        run(sys.executable, __file__, copies)
        work = build(copies)
        calls, truth, bed, fasta = (
            work / name for name in ("calls.vcf.gz", "truth.vcf.gz", "all.bed", "ref.fa")
        )
        command = (BCALLER, "evaluate", "-f", fasta, "-o", work, "--confident", bed, "--truth")
        if not rows:
            run(*command, truth, calls)  # compiles the kernels
        ours = run(*command, truth, calls)
        scores = json.loads((work / "summary.json").read_text())["all"]
        compared = ("", "", "")
        if copies <= PEER_COPIES:
            peer = run(shared() / "bench" / "score", calls, truth, bed, fasta)
            compared = (peer.cpu, round(peer.megabytes), peer.cpu / ours.cpu)
        sizes = (scores["tp_query"] + scores["fp"], scores["tp"] + scores["fn"])
        rows.append((*sizes, ours.cpu, round(ours.megabytes), *compared))
    print_table(
        "evaluate on one thread, start-up included",
        ("calls", "truth records", "CPU s", "MB", "peer CPU s", "peer MB", "times faster"),
        rows,
    )


if __name__ == "__main__":
    build(int(sys.argv[1])) if sys.argv[1:] else main()
