"""Per-gene posteriors, with priors learned from gene features."""
