"""Tumour type from single reads and from whole samples. A research tool."""
