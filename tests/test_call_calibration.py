"""GQ means what it says, on simulated genomes."""

import numpy as np
import pytest
from planted import Genome, records

from bcaller.simulate.dataset import SimulationOptions, simulate

BINS = ((3, 8), (8, 15), (15, 30))  # of GQ


def copies(path, passing=False):
    """For each SNP that the sample has, its copies and its record."""
    return {
        (each.contig, *each.variant): (each.gt.count("1"), each)
        for each in records(path)
        if len(each.ref + each.alt) == 2
        and "1" in each.gt
        and (each.filter == "PASS" or not passing)
    }


@pytest.fixture(scope="module", params=[3, 7])
def genome(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    options = {"contigs": 1, "length": 1_500_000, "samples": 3, "panel_size": 100}
    simulate(folder, SimulationOptions(seed=request.param, depth=request.param, **options))
    return Genome(folder, None, folder / "reference.fa")


@pytest.mark.parametrize("with_prior", [False, True])
def test_gq_is_within_a_factor_of_two(genome, with_prior):
    prior = (
        ["--prior", genome.run("prior", genome.folder / "population.vcf.gz")] if with_prior else []
    )
    outcomes = []
    for bam in sorted(genome.folder.glob("sample*.bam")):
        truth = copies(bam.with_suffix(".truth.vcf.gz"))
        outcomes += [
            (int(record.call["GQ"]), count != truth.get(variant, (0,))[0])
            for variant, (count, record) in copies(genome.run("call", bam, *prior), True).items()
        ]
    qualities, wrong = np.array(outcomes).T
    stated, judged = 10 ** (-qualities / 10), 0
    for low, high in BINS:
        chosen = (low <= qualities) & (qualities < high)
        expected, seen = stated[chosen].sum(), wrong[chosen].sum()
        if expected >= 15:
            assert expected / 2 <= seen <= 2 * expected, f"GQ {low} to {high}"
            judged += 1
    assert judged >= 2
    assert wrong[qualities >= 30].sum() <= 2 * stated[qualities >= 30].sum() + 3
