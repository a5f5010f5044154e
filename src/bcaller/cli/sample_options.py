"""Options of the tools that read a sample, each defined once."""

import click

from bcaller.cli.options import FILE_OR_URL, INPUT_FILE, choice, sample, together
from bcaller.models.catalogue import DEFAULT_MODEL, MAX_GENOTYPED_PLOIDY, MAX_PLOIDY, MODEL_NAMES

prior = click.option("--prior", type=FILE_OR_URL, help="Population prior, from `bcaller prior`.")
profile = click.option(
    "--profile", type=INPUT_FILE, help="From `bcaller profile`; else it is measured first."
)
model = click.option(
    "--model",
    type=choice(MODEL_NAMES),
    default=DEFAULT_MODEL,
    help="The calling model.",
)
alleles = click.option(
    "--alleles", type=INPUT_FILE, help="Genotype just the records of this VCF, one for one."
)
reads = together(
    sample,
    click.option(
        "--min-mapping-quality",
        type=click.IntRange(0, 255),
        help="Drop reads below this.  [default: 5]",
    ),
    click.option(
        "--keep-duplicates", is_flag=True, default=None, help="Use reads marked as duplicates."
    ),
    click.option(
        "--primers", type=INPUT_FILE, help="BED of amplicon primers, to mask at read ends."
    ),
    click.option(
        "--default-base-quality",
        type=click.IntRange(0, 93),
        help="For reads that have no base qualities.",
    ),
)
copies = click.option(
    "--ploidy",
    type=click.IntRange(1, MAX_PLOIDY),
    default=2,
    help=f"Of every contig but chrM, which has 1. Over {MAX_GENOTYPED_PLOIDY}, a sample is a pool.",
)
normal = click.option(
    "--normal",
    type=FILE_OR_URL,
    multiple=True,
    help="low-frequency: a normal's reads or counts, to learn each site's errors. May be repeated.",
)
min_probability = click.option(
    "--min-probability",
    type=click.FloatRange(0, 1),
    default=0.9,
    help="low-frequency and pools: the least probability of being real to report.",
)
ploidy = together(
    copies,
    click.option(
        "--sex", multiple=True, metavar="[SAMPLE=]female|male", help="Sets the ploidy of X and Y."
    ),
    click.option(
        "--par",
        type=INPUT_FILE,
        help="BED of X's pseudoautosomal regions; GRCh37's and 38's are built in.",
    ),
    click.option(
        "--haploid-regions", type=INPUT_FILE, help="BED of further regions with one copy."
    ),
)
