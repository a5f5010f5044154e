"""Priors over how much of each haplotype each sample has."""
