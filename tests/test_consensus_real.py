"""Real reads, against the stored results of fgbio 1.x and UMI-tools."""

import pytest
from consensus_agreement import with_old_fgbio, with_umi_tools


@pytest.mark.parametrize("sample", ["testN", "testT"])
def test_fgbio(shared, tmp_path, sample):
    same_families, same_bases = with_old_fgbio(shared / "data" / "umi", sample, tmp_path)
    assert same_families.share >= 0.99
    assert same_bases.share >= 0.99


def test_umi_tools(shared, tmp_path):
    assert with_umi_tools(shared / "data" / "umi", "directional", tmp_path).share == 1
