"""Reads to evidence: the hot path."""
