from pathlib import Path
from typing import Any

import click

from bcaller.cli import options, sample_options

_OUTPUT = click.Path(path_type=Path)


@click.command()
@options.fasta
@options.output("VCF to write: .vcf.gz or .bcf, with an index beside it; .vcf; or - to print it.")
@sample_options.prior
@click.option(
    "--prior-level",
    type=options.choice(("windows", "triplets", "frequencies", "haplotypes")),
    default="haplotypes",
    help="Use the prior's parts up to this one, if it has them.",
)
@sample_options.model
@options.region
@options.bed
@sample_options.ploidy
@sample_options.alleles
@click.option("--variants-only", is_flag=True, help="Leave out sites where no sample has an ALT.")
@click.option("--gvcf", type=_OUTPUT, help="Also write a gVCF, named .vcf.gz.")
@click.option("--callable", type=_OUTPUT, help="Also write a BED of the callable regions.")
@click.option(
    "--callable-depth",
    type=click.Choice([1, 5, 10, 20]),
    default=5,
    help="The depth that they need.",
)
@click.option(
    "--coverage",
    type=click.FloatRange(0, min_open=True),
    help="beta: mean depth, instead of measuring it.",
)
@click.option(
    "--min-theta",
    type=click.FloatRange(0, 1),
    default=0.005,
    help="beta: the least THETA to report.",
)
@sample_options.normal
@sample_options.min_probability
@click.option(
    "--merge-nearby",
    type=click.IntRange(0, 20),
    metavar="BASES",
    help="Write changes on one haplotype as one record, if at most so many bases lie between.",
)
@sample_options.profile
@sample_options.reads
@options.threads
@click.argument(
    "inputs", type=options.FILE_OR_URL, nargs=-1, required=True, metavar="COUNTS...|READS..."
)
def command(inputs: tuple[Path, ...], **given: Any) -> None:
    """Call genotypes from counts or reads. Several samples are called jointly.

    Files with one SM are one sample.
    The low-frequency model finds alleles in a small fraction of deep reads.
    The beta model also takes a VCF from `bcftools mpileup -a INFO/AD`.
    """
    from bcaller.call.run import CallJob, call_variants

    call_variants(inputs, CallJob(**given, command=click.get_current_context().obj))
