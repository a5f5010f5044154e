"""Tumour type from the spectrum of all the mutations in a sample."""
