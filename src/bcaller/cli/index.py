from pathlib import Path

import click

from bcaller.cli import options


@click.command()
@click.option("-f", "--fasta", type=options.INPUT_FILE, help="A FASTA to index, plain or bgzip.")
@options.output("Folder for the indexes.")
@options.threads
@click.argument("reads", type=options.INPUT_FILE, required=False)
def command(fasta: Path | None, output: Path, threads: int, reads: Path | None) -> None:
    """Index a FASTA, or READS (BAM or CRAM), into a folder."""
    if not fasta and not reads:
        raise click.UsageError("Give a FASTA with -f, or a BAM or CRAM.")
    from bcaller.pipeline.index import index_fasta, index_reads

    if fasta:
        index_fasta(fasta, output)
    if reads:
        index_reads(reads, output, threads)
