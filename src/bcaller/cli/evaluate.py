from pathlib import Path
from typing import Any

import click

from bcaller.cli import options


@click.command("evaluate")
@options.fasta
@options.output("Folder for summary.json, curve.tsv and annotated.vcf.gz.")
@click.option("--truth", type=options.INPUT_FILE, required=True, help="The true variants.")
@click.option("--confident", type=options.INPUT_FILE, help="BED of where the truth is complete.")
@options.region
@options.bed
@click.option("--sample", help="The sample to score, if CALLS has several.")
@click.option("--truth-sample", help="Its name in a truth file with several, if that differs.")
@click.option("--count-filtered", is_flag=True, help="Score calls that failed a filter too.")
@options.threads
@click.argument("calls", type=options.INPUT_FILE)
def command(fasta: Path, output: Path, truth: Path, calls: Path, **chosen: Any) -> None:
    """Score CALLS (VCF or BCF) against a truth set.

    Haplotypes are compared, not spellings, and a wrong genotype is wrong.
    """
    from bcaller.evaluate.run import Options, evaluate

    evaluate(fasta, truth, calls, output, Options(**chosen))
