"""Population VCFs to a prior: known alleles, windowed mutation rates and substitution counts."""

DEFAULT_WINDOW = 5000
