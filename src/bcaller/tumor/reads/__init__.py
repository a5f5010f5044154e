"""Classify single reads by the mutations in them."""
