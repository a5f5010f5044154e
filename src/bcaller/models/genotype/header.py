"""What the fields and filters of a called VCF mean."""

from collections.abc import Sequence

from bcaller.formats.genome.reference import Reference
from bcaller.formats.vcf.writer import header_text

FILTERS = {
    "Ambiguous": "The genotype is likelier wrong than right",
    "Mixture": "The reads of a haploid show this allele in some molecules and not in others",
    "SiteError": "Better explained by an error that repeats at this site, in a minority of reads",
    "StrandBias": "Better explained by an error on one strand",
    "Orientation": "Better explained by DNA damage, seen in one pair orientation",
    "ReadPosition": "Better explained by misaligned ends of reads",
    "Mismapped": "Better explained by reads of low mapping quality or with distant mates",
    "ExcessDepth": "Better explained by a duplication that the reference lacks",
    "NoGenotype": "No read shows an allele of this site, or its alleles cannot be genotyped",
}
_INFO = (
    ("AC", "A", "Integer", "Copies of each ALT in the called genotypes"),
    ("AN", "1", "Integer", "Alleles in the called genotypes"),
    ("DP", "1", "Integer", "Fragments over the site, in all samples"),
    (
        "PRIOR",
        "A",
        "Float",
        "Phred-scaled prior odds of a heterozygote, from rates and frequencies",
    ),
    ("END", "1", "Integer", "Last position of a reference block"),
)
_FORMAT = (
    ("GT", "1", "String", "Genotype"),
    ("GQ", "1", "Integer", "Phred-scaled posterior probability that the genotype is wrong"),
    ("DP", "1", "Integer", "Fragments over the site; overlapping mates count once"),
    ("AD", "R", "Integer", "Fragments that favour each allele"),
    ("PL", "G", "Integer", "Phred-scaled genotype likelihoods, free of any prior"),
    ("GP", "G", "Float", "Posterior probability of each genotype"),
    (
        "THETA",
        "A",
        "Float",
        "For SNPs, the allele fraction shrunk towards the window's mutation rate",
    ),
    ("DS", "A", "Float", "Expected copies of each ALT"),
    ("IMP", "1", "Integer", "1 if no read covers the site, so that the genotype is imputed"),
    ("PS", "1", "Integer", "Phase set, named after a position at its start"),
    ("MIN_DP", "1", "Integer", "Least depth in a reference block"),
)
_LOW_FREQUENCY_INFO = (
    ("DP", "1", "Integer", "Fragments that show this allele or another"),
    ("ERRORS", "A", "Float", "Fragments that errors alone are expected to give the ALT"),
    ("PGERM", "A", "Float", "Posterior probability that the ALT is inherited"),
    ("GERMLINE", "0", "Flag", "The ALT is likelier inherited than not"),
)
_LOW_FREQUENCY_FORMAT = (
    ("GT", "1", "String", "0/1 for any fraction under 0.9, and 1/1 from there"),
    *(field for field in _FORMAT if field[0] in ("DP", "AD")),
    ("AF", "A", "Float", "Fraction of molecules with the ALT: the posterior median, errors aside"),
    ("AFCI", "2", "Float", "95% credible interval of AF"),
    ("PREAL", "A", "Float", "Posterior probability that the ALT is no error or artefact"),
)


def call_header(reference: Reference, samples: Sequence[str], model: str) -> str:
    """The same for every shard of a run, so that shards can be joined as they are."""
    lines = [f"bcaller_model={model}", 'ALT=<ID=*,Description="Any allele that is not listed">']
    lines += [f'FILTER=<ID={name},Description="{meaning}">' for name, meaning in FILTERS.items()]
    own = (_LOW_FREQUENCY_INFO, _LOW_FREQUENCY_FORMAT) if model == "low-frequency" else None
    lines += [
        f'{kind}=<ID={name},Number={number},Type={type_name},Description="{meaning}">'
        for kind, fields in zip(("INFO", "FORMAT"), own or (_INFO, _FORMAT), strict=True)
        for name, number, type_name, meaning in fields
    ]
    return header_text(reference, lines, samples)
