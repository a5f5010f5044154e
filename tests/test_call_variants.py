"""Planted variants and artefacts, from reads to records."""

import pysam
import pytest
from planted import (
    Genome,
    Read,
    deletion,
    genotypes,
    insertion,
    lines,
    other_base,
    plain_bases,
    reads_from,
    records,
    sequence,
    snp,
)

BASES = plain_bases(2000)


@pytest.fixture
def genome(tmp_path):
    return Genome(tmp_path, {"chr1": BASES})


def test_indels_of_1_to_50_bases_come_with_no_false_snp(tmp_path):
    lengths = (1, 2, 3, 5, 8, 13, 21, 34, 50)
    bases = plain_bases(len(lengths) * 2000 + 500)
    one, other, expected = [], [], {}
    for number, length in enumerate(lengths):
        for step, make in enumerate((deletion, insertion) * 2):
            variant = make(bases, 500 + number * 2000 + step * 500, length)
            one.append(variant)
            other += [variant] * (step // 2)
            expected[variant] = "1/1" if step // 2 else "0/1"
    genome = Genome(tmp_path, {"chr1": bases})
    found = genome.call(genome.bam(reads_from(bases, [one, other])))
    assert {record.variant: record.gt for record in found} == expected
    assert {record.filter for record in found} == {"PASS"}


def test_competing_repeat_lengths_share_a_left_aligned_record(tmp_path):
    bases = BASES[:999] + "G" + "CA" * 12 + "T" + BASES[1000:]
    genome = Genome(tmp_path, {"chr1": bases})
    haplotypes = [[(1020, "ACACA", "A")], [(1024, "A", "ACA")]]
    (record,) = genome.call(genome.bam(reads_from(bases, haplotypes)))
    assert (record.pos, record.ref, record.gt) == (1000, "GCACA", "1/2")
    assert set(record.alt.split(",")) == {"G", "GCACACA"}
    assert record.call["AD"].startswith("0,")  # reads that end in the repeat do not vote


@pytest.mark.parametrize(("length", "offset"), [(6, 3), (6, 1), (6, 6), (45, 25)])
def test_a_snp_under_a_deletion_has_a_star(genome, length, offset):
    gone = deletion(BASES, 1000, length)
    under = snp(BASES, gone[0] + offset)
    found = genome.call(genome.bam(reads_from(BASES, [[gone], [under]])))
    assert genotypes(found) == {gone: "0/1", (*under[:2], f"{under[2]},*"): "1/2"}


NEIGHBOURS = {
    "snp under deletion": [[deletion(BASES, 1000, 8)], [snp(BASES, 1004)]],
    "overlapping deletions": [[deletion(BASES, 1000, 10)], [deletion(BASES, 1005, 12)]],
    "insertion under deletion": [[deletion(BASES, 1000, 10)], [insertion(BASES, 1004, 4)]],
    "snp at the anchor, cis": [[snp(BASES, 1000, 2), insertion(BASES, 1000, 5)], []],
    "snp at the anchor, trans": [[snp(BASES, 1000)], [insertion(BASES, 1000, 5)]],
    "two snps at one base": [[snp(BASES, 1000)], [snp(BASES, 1000, 2)]],
    "adjacent snps": [[snp(BASES, 1000), snp(BASES, 1001)], [snp(BASES, 1002)]],
    "snp beside deletion": [[deletion(BASES, 1000, 3), snp(BASES, 1006)], [snp(BASES, 995)]],
    "chain": [[snp(BASES, 900), deletion(BASES, 1040, 2)], [insertion(BASES, 970, 3)]],
}


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_consensus_gives_back_the_planted_haplotypes(genome, name):
    vcf = genome.run("call", genome.bam(reads_from(BASES, NEIGHBOURS[name])))
    assert genome.haplotypes(vcf) == sorted(sequence(BASES, each) for each in NEIGHBOURS[name])
    assert len(lines(genome.normalized(vcf))) >= 2


def test_phase_in_cis_and_trans(genome):
    first, cis, both, trans, far = (snp(BASES, pos) for pos in (500, 540, 560, 590, 1500))
    found = genome.call(genome.bam(reads_from(BASES, [[first, cis, both, far], [both, trans]])))
    calls = [(record.call["GT"], record.call.get("PS")) for record in found]
    same, opposite = calls[0][0], calls[0][0][::-1]
    assert same in ("0|1", "1|0")
    assert calls == [(same, "500"), (same, "500"), ("1/1", None), (opposite, "500"), ("0/1", None)]


def test_the_first_and_last_bases(genome):
    ends = [snp(BASES, 1), snp(BASES, len(BASES))]
    found = genome.call(genome.bam(reads_from(BASES, [ends, ends], depth=60)))
    assert genotypes(found) == dict.fromkeys(ends, "1/1")


def test_soft_masking_changes_nothing(genome, tmp_path_factory):
    bam = genome.bam(reads_from(BASES, NEIGHBOURS["chain"]))
    masked = Genome(tmp_path_factory.mktemp("masked"), {"chr1": BASES.lower()})
    assert masked.call(bam) == genome.call(bam) != []


def test_no_call_at_an_ambiguous_base_and_n_in_a_deletion(tmp_path):
    gone = deletion(BASES, 1000, 6)
    letters = list(BASES)
    letters[499], letters[699], letters[gone[0] + 2] = "N", "R", "Y"
    genome = Genome(tmp_path, {"chr1": "".join(letters)})
    found = genome.call(genome.bam(reads_from(BASES, [[gone], []])))
    assert genotypes(found) == {(gone[0], gone[1][:3] + "N" + gone[1][4:], gone[2]): "0/1"}


def test_overlapping_mates_vote_once(genome):
    reads = reads_from(BASES, [[snp(BASES, 1000)], []], fragment=160)
    (record,) = genome.call(genome.bam(reads))
    over = [read for read in reads if read.offset(1000) is not None]
    assert int(record.call["DP"]) == len({read.name for read in over}) < len(over)
    assert sum(map(int, record.call["AD"].split(","))) == int(record.call["DP"])


@pytest.mark.parametrize(("quality", "expected"), [(0, []), (255, ["0/1"])])
def test_extreme_mapping_qualities(genome, quality, expected):
    reads = reads_from(BASES, [[snp(BASES, 1000)], []])
    for read in reads:
        read.mapping_quality = quality
    bed, gvcf = genome.path(".bed"), genome.path(".vcf.gz")
    found = genome.call(genome.bam(reads), "--callable", bed, "--gvcf", gvcf)
    assert [record.gt for record in found] == expected
    assert bool(bed.read_text()) == bool(expected)
    assert ({record.gt for record in records(gvcf)} == {"./."}) == (quality == 0)


def test_an_amplicon_read_from_one_strand(genome):
    variant = snp(BASES, 1000)
    reads = [
        Read(f"r{number}", "chr1", list(enumerate(BASES))[930:1080], 1024 * (number > 0))
        for number in range(200)
    ]
    for read in reads[1::2]:
        read.show(1000, variant[2])
    bam = genome.bam(reads)
    assert genome.call(bam) == []
    (record,) = genome.call(bam, "--keep-duplicates")
    assert (record.filter, record.gt, record.call["AD"]) == ("PASS", "0/1", "100,100")


def _mismapped(read, number):
    read.mapping_quality = 15 if number % 3 == 0 else 60
    return number % 3 == 0


ARTEFACTS = {  # depth at the site, and which reads show the false base
    "SiteError": (60, lambda read, number: number % 7 == 0),
    "StrandBias": (60, lambda read, number: read.flag & 16 and number % 5 < 2),
    "Orientation": (60, lambda read, number: read.flag in (99, 147) and number % 5 < 2),
    "ReadPosition": (60, lambda read, _: not 10 <= read.offset(10_000) < 140),
    "Mismapped": (60, _mismapped),
    "ExcessDepth": (240, lambda read, number: number % 7 < 2),
}


@pytest.mark.parametrize("name", ARTEFACTS)
def test_each_artefact_gets_its_filter(tmp_path, name):
    depth, shows = ARTEFACTS[name]
    bases = plain_bases(40_000 if depth > 60 else 11_000)  # excess needs much usual depth beside it
    reads = reads_from(bases, [[]], depth=60)
    if depth > 60:
        reads += reads_from(bases[9600:10_400], [[]], depth - 60, origin=9600)
    for number, read in enumerate(each for each in reads if each.offset(10_000) is not None):
        if shows(read, number):
            read.show(10_000, other_base(bases[9999]))
    genome = Genome(tmp_path, {"chr1": bases})
    (record,) = genome.call(bam := genome.bam(reads))
    assert (record.variant, record.filter, record.gt) == (snp(bases, 10_000), name, "0/0")
    gvcf = genome.path(".vcf.gz")
    assert genome.call(bam, "--variants-only", "--gvcf", gvcf) == []
    assert [each.filter for each in records(gvcf) if each.pos == 10_000] == [name]


def test_the_prior_leaves_likelihoods_alone_and_strong_reads_win(genome):
    known, novel, absent = snp(BASES, 400), snp(BASES, 1000), snp(BASES, 1600)
    prior = genome.run("prior", genome.sites([known, absent], info="AC=99990;AN=100000"))
    bam = genome.bam(reads_from(BASES, [[known, novel], []]))
    flat, informed = genome.call(bam), genome.call(bam, "--prior", prior)
    assert genotypes(flat) == genotypes(informed) == {known: "0/1", novel: "0/1"}
    assert [each.call["PL"] for each in flat] == [each.call["PL"] for each in informed]
    assert float(informed[0].info["PRIOR"]) < float(flat[0].info["PRIOR"])
    assert float(informed[1].info["PRIOR"]) > float(flat[1].info["PRIOR"])


def test_names_stay_text(tmp_path):
    contig, sample = "HLA-A*01:01:1-5", 'a "b" $(c) <script>'
    genome = Genome(tmp_path, {contig: BASES})
    bam = genome.bam(reads_from(BASES, [[snp(BASES, 1000)], []], contig=contig), sample)
    for source in (bam, genome.run("count", bam)):
        vcf = genome.run("call", source, "-r", f"{contig}:900-1100", "--sex", f"{sample}=male")
        with pysam.VariantFile(str(vcf)) as opened:
            assert list(opened.header.samples) == [sample]
            assert [record.pos for record in opened.fetch(contig)] == [1000]
