"""Whole copies: genotypes at any ploidy, for one sample or a cohort."""
