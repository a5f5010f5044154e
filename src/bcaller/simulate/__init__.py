"""Seeded test data: a reference, a population, donors outside it, their reads and truth."""
