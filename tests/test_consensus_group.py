"""Which reads are one molecule's, whatever their order, the batches or the shards."""

import json
import random
from collections import Counter

import pysam
import pytest
from consensus_files import GENOME, families, noisy_library, records, single, write_bam
from hypothesis import given, settings
from hypothesis import strategies as st
from small_files import write_fasta

from bcaller.cli.main import main
from bcaller.consensus.options import Calling, Grouping
from bcaller.consensus.run import call_consensus, group_reads


def tool(*words):
    return main(["consensus", *map(str, words)])


def grouped(folder, rows, *options, **more):
    reads = write_bam(folder / "reads.bam", rows, **more)
    assert tool("group", "-o", folder / "grouped.bam", *options, reads) == 0
    return set(families(folder / "grouped.bam").values())


def sets(*words):
    return {frozenset(word) for word in words}


def with_umi(name, umi, *tags, **more):
    return single(name, "ACGTACGT", [30] * 8, f"RX:Z:{umi}", *tags, **more)


def slow_molecules(counts, strategy, edits):
    def absorbs(parent, child):
        near = sum(a != b for a, b in zip(parent, child, strict=True)) <= edits
        return (
            near
            and {
                "identity": False,
                "edit": True,
                "adjacency": counts[child] <= counts[parent] // 2 + 1,
                "directional": counts[parent] >= 2 * counts[child] - 1,
            }[strategy]
        )

    free = sorted(counts, key=lambda umi: (-counts[umi], umi))
    while free:
        molecule = [free.pop(0)]
        for parent in molecule:
            molecule += [child for child in free if absorbs(parent, child)]
            free = [umi for umi in free if umi not in molecule]
        yield molecule


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.text("ACGT", min_size=4, max_size=4), st.integers(1, 6), min_size=1, max_size=60
    ),
    st.sampled_from(["identity", "edit", "adjacency", "directional"]),
    st.integers(0, 2),
    st.sampled_from(["{0}{1}{2}{3}", "{0}{1}-{2}{3}", "GG{0}" + "T" * 27 + "{1}-{2}A{3}"]),
)
def test_strategies_equal_their_definitions(tmp_path, counts, strategy, edits, layout):
    rows = [
        with_umi(f"{umi}{n}", layout.format(*umi)) for umi in counts for n in range(counts[umi])
    ]
    assert grouped(tmp_path, rows, "--strategy", strategy, "--edits", edits) == {
        frozenset(f"{umi}{n}" for umi in molecule for n in range(counts[umi]))
        for molecule in slow_molecules(counts, strategy, edits)
    }


def test_ends_libraries_and_cells_keep_reads_apart(tmp_path):
    rows = [
        with_umi("a", "ACGT", "RG:Z:x"),
        with_umi("b", "acgt", "RG:Z:y", start=102, cigar="2S6M"),
        with_umi("c", "ACGT", "RG:Z:x", start=101),
        with_umi("d", "ACGT", "RG:Z:x", start=93, flag=16),
        with_umi("e", "ACGT", "RG:Z:x", start=93, flag=16, cigar="5M3S"),
        with_umi("f", "ACGT", "RG:Z:z"),
        with_umi("g", "ACGT", "RG:Z:x", "CB:Z:cell"),
        with_umi("h", "AACGT", "RG:Z:x"),
        with_umi("i", "ACGT", "RG:Z:other"),
    ]
    groups = ["ID:x\tSM:s\tLB:1", "ID:y\tSM:s\tLB:1", "ID:z\tSM:s\tLB:2", "ID:other\tSM:t\tLB:1"]
    assert grouped(tmp_path, rows, "--sample", "s", groups=groups) == sets("ab", "c", "de", *"fgh")


@pytest.mark.parametrize(("name", "separator"), [("{}_{}", "_"), ("M1:7:{}:r{}", ":")])
def test_umis_in_read_names(tmp_path, name, separator):
    umis = ["AAAA+CC", "AAAA+CC", "GGGG+CC"]
    names = [name.format(number, umi) for number, umi in enumerate(umis)]
    rows = [single(each, "ACGT", [30] * 4) for each in names]
    assert grouped(tmp_path, rows, "--umi-separator", separator) == sets(names[:2], names[2:])


def test_paired_joins_the_strands_and_names_them(tmp_path):
    rows = noisy_library(2, 80, 0.2)
    for molecule in grouped(tmp_path, rows, "--strategy", "paired"):
        assert len({name.split(":")[0] for name in molecule}) == 1
    assert len(families(tmp_path / "grouped.bam")) == len({row[0].split(":")[0] for row in rows})
    for read in records(tmp_path / "grouped.bam"):
        assert read.get_tag("MI")[-2:] == f"/{read.query_name.split(':')[1]}"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    rows = noisy_library(7, 1500, 0.1)
    rows += [with_umi("n", "ANA-CC"), with_umi("low", "AA-CC", mapping_quality=0)]
    rows += [with_umi(f"flag{flag}", "AA-CC", flag=flag) for flag in (0, 256, 512, 2048)]
    rows += [["nowhere", 4, "*", 0, 0, "*", "*", 0, 0, "AC", "II", "RX:Z:AA-CC"]]
    del rows[0]
    write_fasta(folder / "ref.fa", GENOME)
    reads = write_bam(folder / "reads.bam", rows)
    options = ["--strategy", "paired", "--metrics", folder / "whole.json"]
    assert tool("call", "-o", folder / "whole.bam", *options, reads) == 0
    return folder, rows


def lines(path):
    return [read.to_string() for read in records(path)]


def test_every_read_is_accounted_for(library):
    folder, rows = library
    metrics = json.loads((folder / "whole.json").read_text())
    assert metrics["input_reads"] == sum(metrics["reads"].values()) == len(rows)
    once = "umi_has_n low_mapping_quality unpaired secondary failed_qc supplementary unmapped"
    once += " mate_missing"
    assert {metrics["reads"][fate] for fate in once.split()} == {1}
    names = [row[0].split(":") for row in rows[1:] if row[1] & 64]
    sizes = Counter(Counter((molecule, strand) for molecule, strand, _ in names).values())
    assert metrics["family_sizes"] == {str(size): n + (size == 1) for size, n in sizes.items()}
    both = set.intersection(*({name[0] for name in names if name[1] == each} for each in "AB"))
    assert metrics["duplex_molecules"] == len(both)
    assert metrics["reads_written"] == len(lines(folder / "whole.bam"))


def test_the_index_finds_what_a_scan_finds(library):
    path = library[0] / "whole.bam"
    everything = list(records(path))
    places = [(read.reference_id, read.reference_start) for read in everything]
    assert places == sorted(places)
    with pysam.AlignmentFile(str(path)) as file:
        assert file.mapped == len(everything)
        for contig, start in [("one", 500), ("one", 3500), ("two", 1500)]:
            scanned = [
                r
                for r in everything
                if r.reference_name == contig and r.get_overlap(start, start + 300)
            ]
            assert scanned
            assert {r.to_string() for r in scanned} <= {
                r.to_string() for r in file.fetch(contig, start, start + 300)
            }


@pytest.mark.parametrize(
    "form", ["tiny batches", "threads", "shuffled", "cram", "grouped", "sorted MI"]
)
def test_the_result_does_not_depend_on_the_route(library, tmp_path, form):
    folder, rows = library
    reads, strategy = folder / "reads.bam", "paired"
    grouping = {"batch_bytes": 5000, "threads": 1 + (form == "threads"), "fasta": folder / "ref.fa"}
    if form == "shuffled":
        reads = write_bam(tmp_path / "in.bam", random.Random(0).sample(rows, len(rows)), "unsorted")
    elif form == "cram":
        options = ["-C", "-T", f"{folder}/ref.fa", "--write-index", "-o", f"{tmp_path}/in.cram"]
        pysam.view(*options, str(reads), catch_stdout=False)
        reads = tmp_path / "in.cram"
    elif form in ("grouped", "sorted MI"):
        group_reads(reads, tmp_path / "in.bam", Grouping("paired"))
        if form == "sorted MI":
            pysam.sort("-o", f"{tmp_path}/in.bam", f"{tmp_path}/in.bam")
        reads, strategy = tmp_path / "in.bam", None
    metrics = call_consensus(reads, tmp_path / "out.bam", Grouping(strategy, **grouping), Calling())
    assert sorted(lines(tmp_path / "out.bam")) == sorted(lines(folder / "whole.bam"))
    if strategy:
        assert lines(tmp_path / "out.bam") == lines(folder / "whole.bam")
        assert metrics.reads.total() == len(rows)


def test_merged_parts_equal_the_whole(library, tmp_path):
    folder, parts = library[0], []
    shards = [["-r", each] for each in ("one:1-700", "one:701-1501", "one:1502-", "two")]
    for number, shard in enumerate([*shards, []]):
        parts += [tmp_path / f"{number}.bam", tmp_path / f"{number}.json"]
        options = ["--strategy", "paired", "--part", "near" if shard else "distant", *shard]
        options += ["-f", folder / "ref.fa", "-o", parts[-2], "--metrics", parts[-1]]
        assert tool("call", *options, folder / "reads.bam") == 0
    assert (
        tool("merge", "-o", tmp_path / "all.bam", "--metrics", tmp_path / "all.json", *parts) == 0
    )
    assert lines(tmp_path / "all.bam") == lines(folder / "whole.bam")
    assert (tmp_path / "all.json").read_text() == (folder / "whole.json").read_text()


def test_a_region_gets_every_nearby_molecule_that_overlaps_it(library, tmp_path):
    folder = library[0]
    options = ["--strategy", "paired", "-f", folder / "ref.fa", "-r", "one:1301-1310"]
    assert tool("call", "-o", tmp_path / "part.bam", *options, folder / "reads.bam") == 0
    with pysam.AlignmentFile(f"{folder}/whole.bam") as file:
        wanted = [r for r in file.fetch("one", 1300, 1310) if 0 < abs(r.template_length) < 900]
    assert wanted
    assert (
        {r.to_string() for r in wanted}
        < set(lines(tmp_path / "part.bam"))
        < set(lines(folder / "whole.bam"))
    )


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([single("r_ACGT", "AC", [30, 30])], "", "such as r_ACGT, have no UMI"),
        ([with_umi("r:1101", "AC")], "--umi-separator :", "name after its last ':'"),
        ([with_umi("r", "A" * 32)], "", "1 to 31 bases"),
        ([with_umi("r", "ACGT")], "--strategy paired", "UMIs of one part"),
        ([with_umi("r", "ACGT")], "--min-reads 2", "(1 too_few_reads); lower --min-reads"),
        (
            [r for r in noisy_library(0, 9) if ":A:" in r[0]],
            "--strategy paired",
            "--min-reads 1,1,0",
        ),
        ([["r", 0, "one", 1, 60, "2M", "*", 0, 0, "AC", "*", "RX:Z:AC"]], "", "no_base_qualities"),
        ([single("r", "A=", [30, 30], "RX:Z:AC")], "", "= in place of bases"),
        ([with_umi("r", "ACGT")], "-r one", "give its FASTA"),
        ([with_umi("r", "ACGT")], "--prefix a@b", "cannot begin a read name"),
        ([], "", "has no reads"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(tmp_path, capsys, rows, options, message):
    reads, folder = write_bam(tmp_path / "reads.bam", rows), tmp_path / "out"
    outputs = ["-o", folder / "out.bam", "--metrics", folder / "out.json"]
    assert tool("call", *outputs, *options.split(), reads) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert list(folder.iterdir()) == []


def test_a_header_that_wrongly_says_sorted(tmp_path, capsys):
    reads = write_bam(tmp_path / "reads.bam", [with_umi("r", "AC", start=at) for at in (9, 5)], "x")
    with pysam.AlignmentFile(str(reads)) as given:
        header = pysam.AlignmentHeader.from_text(str(given.header).replace("SO:x", "SO:coordinate"))
        with pysam.AlignmentFile(f"{tmp_path}/lying.bam", "wb", header=header) as lying:
            for read in given:
                lying.write(read)
    assert tool("group", "-o", tmp_path / "out.bam", tmp_path / "lying.bam") == 1
    assert "samtools sort" in capsys.readouterr().err


@pytest.mark.parametrize("words", ["call -o {0}", "group -o {0}", "call -o {0}2 --metrics {0}"])
def test_the_input_is_never_overwritten(tmp_path, words):
    reads = write_bam(tmp_path / "reads.bam", [with_umi("r", "ACGT")])
    before = reads.read_bytes()
    assert tool(*words.format(reads).split(), reads) == 1
    assert reads.read_bytes() == before
