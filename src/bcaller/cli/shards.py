import re
from pathlib import Path

import click

from bcaller.cli import options

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_LENGTH = re.compile(r"(\d{1,12}(?:\.\d+)?(?:e\+?\d)?) ?([kmg]?)(?:bp?)?")


def _bases(text: str) -> int:
    parts = _LENGTH.fullmatch(re.sub(r"[,_](?=\d{3})", "", text.lower()))
    bases = round(float(parts[1]) * _UNITS[parts[2]]) if parts else 0
    if not bases:
        raise ValueError(f"{text!r} is not a length; write it as 50000000 or 50Mb")
    return bases


@click.command()
@options.fasta
@options.output("Folder for plan.json and a BED for each shard.")
@options.region
@options.bed
@click.option(
    "--shard-size", type=_bases, metavar="BASES", help="Cut contigs longer than this, as in 50Mb."
)
@click.option(
    "--alleles", type=options.INPUT_FILE, help="Check that no record of this VCF is left out."
)
@click.argument("population", type=options.INPUT_FILE, nargs=-1)
def command(
    fasta: Path,
    output: Path,
    regions: tuple[str, ...],
    bed: Path | None,
    shard_size: int | None,
    alleles: Path | None,
    population: tuple[Path, ...],
) -> None:
    """Plan the shards of prior, consensus, count and call.

    Each chromosome is a shard, and small contigs are packed together. Any POPULATION files are
    checked for a contig of the reference.
    """
    from bcaller.formats.genome.reference import Reference
    from bcaller.formats.genome.regions import select_regions
    from bcaller.pipeline.contigs import check_alleles, check_population
    from bcaller.pipeline.shards import plan_shards, write_plan

    reference = Reference(fasta)
    check_population(population, reference)
    if alleles and not (regions or bed):
        check_alleles(alleles, reference)
    plan = plan_shards(reference, select_regions(reference, regions, bed), shard_size)
    write_plan(plan, reference, output, [bed, alleles, *population])
