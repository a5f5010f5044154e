"""Evidence and a prior to genotypes."""
