"""What lowers a call's GQ beyond its likelihoods."""

import numpy as np
import pytest

from bcaller.haplotypes.rows import IMPUTED, ROW
from bcaller.models.genotype.doubt import doubts

CLEAN = {
    "depth": 30,
    "alt_counts": 4,
    "mapping_quality": 60,
    "alt_mapping_quality": 60,
    "leaders": 3,
}


@pytest.mark.parametrize(
    ("changes", "usual", "expected"),
    [
        ({}, 59, 0),
        ({"misfits": 5}, 59, 0.02),
        ({"misfits": 5, "leaders": 7}, 59, 0.25),
        ({"alt_mapping_quality": 30}, 59, 0.1),
        ({"mapping_quality": 41, "alt_mapping_quality": 41}, 41, 0),  # as Bowtie 2 scores them
        ({"mapping_quality": 41}, None, 0),
        ({"mapping_quality": 30, "flags": IMPUTED}, 59, 0),
        ({"mapping_quality": 0, "depth": 0, "alt_counts": 0}, 59, 0),
    ],
)
def test_only_reads_that_decide_a_call_cast_doubt_on_it(changes, usual, expected):
    rows = np.zeros(1, ROW)
    for name, value in (CLEAN | changes).items():
        rows[name] = value
    assert doubts(rows, np.array([2]), usual).tolist() == [expected]
