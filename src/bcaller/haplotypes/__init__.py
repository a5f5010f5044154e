"""Candidate alleles, the haplotypes of each locus, and how well each fragment fits them."""
