"""Counts of version 1, as today's evidence.

They came in two layouts. One had alleles with the likelihoods of pairs of haplotypes, from which no
classes can be recovered: those stay as `Evidence.pairs`, under rows flagged MIGRATED. The other had
tallies alone, as they are stored now but with nothing in the stratum NEAR_TIP.
"""

from typing import Any

import numpy as np

from bcaller.evidence.artefacts import ARTEFACTS
from bcaller.evidence.schema import Evidence
from bcaller.evidence.tables import OF_ASSEMBLY, SCALARS, lists_of, require, rows_of
from bcaller.haplotypes.candidates import HALF
from bcaller.haplotypes.classes import pair_count
from bcaller.haplotypes.rows import MIGRATED, UNKNOWN_MAPPING_QUALITY

_ADDED = (
    "leaders",
    "ref_on_forward",
    "alt_on_forward",
    "stutter_cost",
    "mapping_quality",
    *OF_ASSEMBLY,
)


def migrate_footer(footer: dict[str, Any], columns: list[str]) -> dict[str, Any]:
    kinds = ["column", "indel"] if "slots" in columns else ["allele", "block", "request"]
    return {"kinds": kinds, "share": HALF, "discovered": False} | footer


def migrate_loci(table: Any) -> Evidence:
    rows, firsts = rows_of(table, [*(name for name in SCALARS if name not in _ADDED), "artefact"])
    (sizes, plain), (_, robust) = (
        lists_of(table[name]) for name in ("likelihoods", "robust_likelihoods")
    )
    require(
        len(robust) == len(plain),
        sizes[firsts] == pair_count(rows["haplotypes"].astype(np.int64)),
        rows["artefact"] < len(ARTEFACTS),
    )
    rows["flags"] |= MIGRATED
    rows["first_cost"] = (np.cumsum(sizes) - sizes)[firsts]
    rows["mapping_quality"] = UNKNOWN_MAPPING_QUALITY
    for side in ("ref", "alt"):
        rows[f"{side}_on_forward"] = rows[f"{side}_counts"][:, ::2].sum(1)
    return Evidence(rows, pairs=np.column_stack([plain, robust]))
