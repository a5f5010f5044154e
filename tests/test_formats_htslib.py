"""What is assumed of pysam's htslib."""

import pytest

from bcaller.errors import InputError
from bcaller.native import htslib

OFFSETS = "POS TID QUAL FLAG L_QNAME N_CIGAR L_QSEQ MTID MPOS ISIZE L_DATA FORMAT_AT"


@pytest.mark.parametrize("name", OFFSETS.split())
def test_another_layout_is_refused(name, monkeypatch):
    htslib.check_layout.__wrapped__()
    monkeypatch.setattr(htslib, f"_{name}", getattr(htslib, f"_{name}") + 3)
    with pytest.raises(InputError, match=r"pysam .*requirements.txt"):
        htslib.check_layout.__wrapped__()
