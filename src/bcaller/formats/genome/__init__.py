"""The reference, and places and alleles on it."""
