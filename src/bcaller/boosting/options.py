"""The settings of training and of integration, under GeneBayes' names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Boosting:
    total_iterations: int = 1000
    early_stopping_iter: int = 30  # 0: train on every row, for all the iterations
    lr: float = 0.1
    max_depth: int = 5
    n_trees_per_iteration: int = 1
    min_child_weight: float = 50  # in rows of average weight
    reg_alpha: float = 0
    reg_lambda: float = 1
    subsample: float = 0.8
    colsample: float = 0.3
    max_features: int = 2000  # of more, trees see only the most promising so many at a time
    seed: int = 0
    threads: int = 1


@dataclass(frozen=True)
class Integration:
    """With a bound given, or `numerical` set, a closed form is not used."""

    integration_lb: float | None = None
    integration_ub: float | None = None
    n_integration_pts: int = 1001
    numerical: bool = False
