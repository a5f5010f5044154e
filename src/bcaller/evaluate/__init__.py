"""Score calls against a truth set by the haplotypes that they spell."""
