"""What scattering costs for each task: Nextflow's own work, and the tools' start-up."""

import contextlib
import random
import shutil
from pathlib import Path

from harness import BCALLER, ROOT, print_table, run, scratch

CONTIGS = 5000


def draft_assembly(folder: Path) -> None:
    """Small contigs, few with reads, so that a task does little but start."""
    chance, fasta = random.Random(1), folder / "draft.fa"
    contigs = (f">c{n}\n{''.join(chance.choices('ACGT', k=2000))}\n" for n in range(CONTIGS))
    fasta.write_text("".join(contigs))
    regions = [f"--region=c{number}" for number in range(0, CONTIGS, 250)]
    run(BCALLER, "simulate", "-o", folder, "-f", fasta, "--panel-size", 20, *regions)
    (folder / "one.csv").write_text("sample,reads\nsample1,sample1.bam\n")


def main() -> None:
    folder = scratch("pipeline_overhead")
    shutil.rmtree(folder / "work", ignore_errors=True)
    draft_assembly(folder)
    nextflow = (shutil.which("nextflow") or ROOT / ".venv" / "bin" / "nextflow", "run", ROOT)
    with contextlib.chdir(folder):
        call = (BCALLER, "call", "-f", "draft.fa", "-o", "alone.vcf.gz", "sample1.bam")
        run(*call)  # loads or compiles the kernels
        alone = run(*call).cpu
        launch = run(*nextflow, "--help").cpu
        whole = run(*nextflow, "--input", "one.csv", "--fasta", "draft.fa", "--skip_report").cpu
    scripts = list(folder.glob("work/*/*/.command.sh"))
    tools = 0.0
    for script in scripts:  # each task again, without Nextflow
        with contextlib.chdir(script.parent):
            tools += run("bash", "-c", "PATH=$PATH:$0 exec bash .command.sh", ROOT / "bin").cpu
    tasks = len(scripts)
    print_table(
        f"The pipeline on {CONTIGS:,} contigs: {tasks} tasks, local executor",
        ["part", "CPU s", "CPU s a task"],
        [
            ("one `bcaller call`", alone, ""),
            ("starting Nextflow", launch, ""),
            *(
                (part, cpu, cpu / tasks)
                for part, cpu in (
                    ("Nextflow's wrappers, tracing and bookkeeping", whole - launch - tools),
                    ("starting the tools, and files between them", tools - alone),
                )
            ),
            ("the whole run", whole, whole / tasks),
        ],
    )


if __name__ == "__main__":
    main()
