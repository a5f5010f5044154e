"""BCaller: SNPs and indels from aligned reads, with priors from population data."""

__version__ = "0.1.0"
