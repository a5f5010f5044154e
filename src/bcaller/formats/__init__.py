"""File formats. Coordinates leave this package 0-based and half-open."""
