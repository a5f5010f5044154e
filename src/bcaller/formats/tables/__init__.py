"""Columns of text, and the tables that people save."""
