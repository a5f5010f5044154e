"""Haplotypes built from the reads themselves, where realigning to listed alleles is not enough."""
