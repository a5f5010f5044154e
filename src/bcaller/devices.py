"""How many cores JAX and XGBoost may take. Call this before JAX first computes."""

import os


def limit_threads(threads: int) -> None:
    # Both would otherwise size their pools by the host's cores, not by those granted.
    os.environ["NPROC"] = os.environ["OMP_NUM_THREADS"] = str(threads)
