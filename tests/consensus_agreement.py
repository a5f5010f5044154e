"""How far `consensus` agrees with other tools' stored results. The benchmark prints these too."""

import csv
import gzip
from collections import Counter, defaultdict
from typing import NamedTuple

from consensus_files import by_family, families

from bcaller.consensus.options import Calling, Grouping
from bcaller.consensus.run import call_consensus, group_reads


class Agreement(NamedTuple):
    same: int
    total: int

    @property
    def share(self):
        return self.same / self.total

    def __str__(self):
        return f"{self.same:,} of {self.total:,} ({self.share:.2%})"


def with_old_fgbio(data, sample, folder):
    """Of fgbio's families, and of its bases with their qualities in families of two or more."""
    reads, theirs = data / f"{sample}_unsorted_tagged.bam", data / f"{sample}_umi-grouped.bam"
    group_reads(reads, folder / "grouped.bam", Grouping())
    call_consensus(reads, folder / "out.bam", Grouping(), Calling(overlap=False, unmapped=True))
    expected = set(families(theirs).values())
    ours, same, total = by_family(folder / "out.bam", folder / "grouped.bam"), 0, 0
    for key, read in by_family(data / f"{sample}_umi-consensus.bam", theirs).items():
        if len(key[0]) > 1:
            own = ours.get(key, {"bases": "", "qualities": ()})
            columns = (zip(each["bases"], each["qualities"], strict=True) for each in (read, own))
            same += sum(one == other for one, other in zip(*columns, strict=False))
            total += max(len(read["bases"]), len(own["bases"]))
    found = expected & set(families(folder / "grouped.bam").values())
    return Agreement(len(found), len(expected)), Agreement(same, total)


def with_umi_tools(data, strategy, folder):
    grouping = Grouping(strategy, umi_separator="_", min_mapping_quality=0)
    group_reads(data / "umitools-chr19.bam", folder / "grouped.bam", grouping)
    groups = defaultdict(set)
    with gzip.open(data / "umitools-chr19.groups.tsv.gz", "rt") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            groups[row["unique_id"]].add(row["read_id"])
    # Counted, since a read that maps to several places is there under one name.
    ours = Counter(families(folder / "grouped.bam").values())
    return Agreement((Counter(map(frozenset, groups.values())) & ours).total(), len(groups))
