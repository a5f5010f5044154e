"""What `genes` can be asked, besides how to train. Light to import."""

from dataclasses import dataclass
from pathlib import Path

MODELS = ("gamma-poisson", "beta-poisson", "normal", "spike-and-slab", "logit-normal")


@dataclass(frozen=True)
class GeneJob:
    model: str | None = None  # one of MODELS, or a Python file; `trained` may say which
    gene_column: str | None = None
    response_columns: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    validation_chromosomes: tuple[str, ...] = ("2", "4", "6")
    trained: Path | None = None  # use these trees, and train none
    given_priors: bool = False  # the features are the prior's parameters
