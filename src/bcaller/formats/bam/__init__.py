"""Aligned reads: BAM and CRAM."""
