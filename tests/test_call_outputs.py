"""Ploidy, the gVCF, given alleles and cohorts."""

from collections import Counter

import pysam
import pytest
from planted import (
    Genome,
    deletion,
    genotypes,
    insertion,
    lines,
    plain_bases,
    reads_from,
    records,
    snp,
    unphased,
)

from bcaller.formats.vcf.sites import MAX_ALTS

BASES = plain_bases(4000)
COVERED = BASES[:3000]


@pytest.fixture
def genome(tmp_path):
    return Genome(tmp_path, {"chr1": BASES})


def sparse_genome(folder, name, length, origins, bases):
    """One long contig that takes no disk space: `bases` at each origin, and holes elsewhere."""
    fasta, title = folder / "sparse.fa", f">{name}\n".encode()
    with fasta.open("wb") as handle:
        handle.write(title)
        for origin in origins:
            handle.seek(len(title) + origin - 300_000)
            handle.write(b"N" * 300_000 + bases.encode() + b"N" * 300_000)
        handle.truncate(len(title) + length)
        handle.seek(len(title) + length)
        handle.write(b"\n")
    (folder / "sparse.fa.fai").write_text(
        f"{name}\t{length}\t{len(title)}\t{length}\t{length + 1}\n"
    )
    return Genome(folder, None, fasta)


def homozygous_at(origin, offsets, contig):
    variants = [(origin + pos, *snp(BASES, pos)[1:]) for pos in offsets]
    return reads_from(BASES[:1000], [variants], contig=contig, origin=origin)


@pytest.mark.parametrize(
    ("name", "length", "last_of_par1", "first_of_par2"),
    [
        ("X", 155_270_560, 2_699_520, 154_931_044),
        ("chrX", 156_040_895, 2_781_479, 155_701_383),
        ("23", 154_259_566, 2_394_410, 153_925_835),
    ],
)
def test_a_male_x_is_diploid_just_in_the_pars(tmp_path, name, length, last_of_par1, first_of_par2):
    origins = (last_of_par1 - 500, first_of_par2 - 500)
    genome = sparse_genome(tmp_path, name, length, origins, BASES[:1000])
    reads = homozygous_at(origins[0], (500, 600), name) + homozygous_at(
        origins[1], (400, 500), name
    )
    regions = [f"-r{name}:{origin}-{origin + 1000}" for origin in origins]
    found = genome.call(genome.bam(reads), "--sex", "male", *regions)
    assert [record.gt for record in found] == ["1/1", "1", "1", "1/1"]


def test_a_contig_past_512_mb_gets_a_csi(tmp_path):
    origin = 600_000_000
    genome = sparse_genome(tmp_path, "chr1", origin + 50_000, [origin], BASES[:1000])
    bam = genome.bam(homozygous_at(origin, [500], "chr1"))
    vcf = genome.run("call", bam, "-r", f"chr1:{origin}-")
    with pysam.VariantFile(str(vcf), index_filename=f"{vcf}.csi") as opened:
        assert [record.pos for record in opened.fetch("chr1", origin)] == [origin + 500]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["1/1", "1/1", "1/1", "1"]),
        (["--sex", "male"], ["1/1", "1", "1", "1"]),
        (["--sex", "s=Female"], ["1/1", "1/1", None, "1"]),
        (["--ploidy", 1], ["1", "1", "1", "1"]),
        (["--sex", "male", "--par", "chrX\t0\t700\n"], ["1/1", "1/1", "1", "1"]),
        (["--haploid-regions", "chr1\t400\t600\n"], ["1", "1/1", "1/1", "1"]),
    ],
)
def test_ploidy_by_contig(tmp_path, options, expected):
    names = ("chr1", "chrX", "chrY", "MT")
    genome = Genome(tmp_path, dict.fromkeys(names, BASES[:1000]))
    bam = genome.bam([read for name in names for read in homozygous_at(0, [500], name)])
    options = [genome.text(each) if "\t" in str(each) else each for each in options]
    gvcf = genome.path(".vcf.gz")
    found = {record.contig: record for record in genome.call(bam, *options, "--gvcf", gvcf)}
    assert [found[name].gt if name in found else None for name in names] == expected
    assert all(len(each.call["PL"].split(",")) == 2 + ("/" in each.gt) for each in found.values())
    blocks = {each.contig: each.gt for each in records(gvcf) if each.pos <= 501}
    assert list(blocks.values()) == [(each or ".").replace("1", "0") for each in expected]
    assert lines(genome.normalized(gvcf))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--ploidy", 1001], "--ploidy"),
        (["--sex", "XXY"], "neither female nor male"),
        (["--sex", "nobody=male"], "names no sample"),
        (["--model", "beta", "--ploidy", 1], "beta and --ploidy 1: exclude"),
    ],
)
def test_unsupported_ploidy_is_refused(genome, capsys, options, cause):
    assert cause in genome.refusal(capsys, genome.bam([]), *options)


@pytest.mark.parametrize("spans", [[(0, 4000)], [(100, 1500), (1501, 1502), (2900, 3333)]])
def test_the_gvcf_tiles_its_regions_once(genome, spans):
    planted = [snp(BASES, 300), deletion(BASES, 1020, 9), insertion(BASES, 1300, 3)]
    bam = genome.bam(reads_from(COVERED, [planted, planted[1:2]]))
    gvcf, bed = genome.path(".vcf.gz"), genome.path(".bed")
    regions = genome.text("".join(f"chr1\t{start}\t{end}\n" for start, end in spans))
    genome.run("call", bam, "-R", regions, "--gvcf", gvcf, "--callable", bed)
    covering, state = Counter(), {}
    for record in records(gvcf):
        own = range(record.pos - 1, int(record.info.get("END", record.pos + len(record.ref) - 1)))
        covering.update(own)
        state |= dict.fromkeys(own, record.gt)
        assert record.alt.endswith("<*>")
    assert covering == Counter(at for span in spans for at in range(*span))
    assert {at for at, gt in state.items() if gt == "./."} == {at for at in state if at >= 3000}
    assert [each.pos for each in records(gvcf) if "END" not in each.info] == [v[0] for v in planted]
    assert bed.read_text() == "".join(f"chr1\t{start}\t{min(end, 3000)}\n" for start, end in spans)


def test_a_request_is_not_0_0_where_the_sample_has_neither_allele(genome):
    bam = genome.bam(reads_from(BASES, [[deletion(BASES, 1000, 8), snp(BASES, 2000, 2)]]))
    under = snp(BASES, 1004)
    sites = genome.sites([under, (*under[:2], f"{under[2]},*"), snp(BASES, 2000)])
    assert [record.gt for record in genome.call(bam, "--alleles", sites)] == ["./.", "2/2", "./."]


def test_an_empty_sample_keeps_its_name(genome):
    bam, gvcf = genome.bam([], "nobody"), genome.path(".vcf.gz")
    for source in (bam, genome.run("count", bam)):
        vcf = genome.run("call", source, "--gvcf", gvcf)
        with pysam.VariantFile(str(vcf)) as opened:
            assert (list(opened.header.samples), list(opened)) == (["nobody"], [])
        assert {record.gt for record in records(gvcf)} == {"./."}
        assert lines(genome.run("alleles", source)) == []
    assert genome.call(bam, "--model", "beta") == []


def _with_alts(*variants):
    return (*variants[0][:2], ",".join(each[2] for each in variants))


def _padded(variant, before, after):
    pos, ref, alt = variant
    left, right = BASES[pos - 1 - before : pos - 1], BASES[pos - 1 + len(ref) :][:after]
    return pos - before, left + ref + right, left + alt + right


def _joined(one, other):
    between = BASES[one[0] : other[0] - 1]
    return one[0], one[1] + between + other[1], one[2] + between + other[2]


GONE = deletion(BASES, 900, 4)
ONE = [snp(BASES, pos) for pos in (200, 400, 600, 601, 1500, 1900, 2100)] + [GONE]
OTHER = [snp(BASES, 400, 2), snp(BASES, 1500), insertion(BASES, 1700, 3), snp(BASES, 1930)]
REQUESTS = {
    "heterozygous": (snp(BASES, 200), "0/1"),
    "duplicate": (snp(BASES, 200), "0/1"),
    "another base": (snp(BASES, 200, 2), "0/0"),
    "absent": (snp(BASES, 300), "0/0"),
    "multi-allelic": (_with_alts(*(snp(BASES, 400, step) for step in (3, 2, 1))), "2/3"),
    "symbolic": ((500, BASES[499], "<DEL>"), "./."),
    "no ALT": ((520, BASES[519], "."), "./."),
    "only a star": ((540, BASES[539], "*"), "./."),
    "MNP": (_joined(snp(BASES, 600), snp(BASES, 601)), "0/1"),
    "absent MNP": (_joined(snp(BASES, 700), snp(BASES, 701)), "0/0"),
    "not normalized": (_padded(GONE, 3, 5), "0/1"),
    "long": (deletion(BASES, 1100, 200), "0/0"),
    "too long": (insertion(BASES, 1150, 400), "./."),
    "absent indel": (insertion(BASES, 1400, 7), "0/0"),
    "partly symbolic": (_with_alts((1500, BASES[1499], "<INS>"), snp(BASES, 1500)), "2/2"),
    "SNP or indel": (_with_alts(snp(BASES, 1700), insertion(BASES, 1700, 3)), "0/2"),
    "far apart": (_with_alts(_padded(ONE[5], 0, 30), _padded(OTHER[3], 30, 0)), "./."),
    "lower case": ((2100, BASES[2099].lower(), ONE[6][2].lower()), "0/1"),
    "uncovered": (snp(BASES, 3500), "./."),
}


@pytest.fixture(scope="module")
def requested(tmp_path_factory):
    genome = Genome(tmp_path_factory.mktemp("requested"), {"chr1": BASES})
    bam = genome.bam(reads_from(COVERED, [ONE, OTHER]))
    sites = genome.sites([variant for variant, _ in REQUESTS.values()])
    return genome, bam, sites, genome.run("call", bam, "--alleles", sites)


@pytest.mark.parametrize("name", REQUESTS)
def test_each_request_gets_its_own_record(requested, name):
    found, number = records(requested[-1]), list(REQUESTS).index(name)
    assert len(found) == len(REQUESTS)
    assert (found[number].variant, found[number].gt) == REQUESTS[name]
    assert found[number].id == f"id{number}"
    assert found[number].filter == ("NoGenotype" if found[number].gt == "./." else "PASS")


def test_requests_are_the_same_from_counts_and_bcftools_takes_them(requested):
    genome, bam, sites, vcf = requested
    counts = genome.run("count", bam, "--alleles", sites)
    assert lines(genome.run("call", counts)) == lines(vcf)
    assert lines(genome.run("call", counts, "--alleles", sites)) == lines(vcf)
    assert len(lines(genome.normalized(vcf))) > len(REQUESTS)
    assert lines(genome.bcftools("merge", "--force-samples", vcf, vcf))
    assert {each.gt for each in genome.call(counts, "--variants-only")}.isdisjoint({"0/0", "./."})


def test_the_limit_on_alts(genome, capsys):
    true = insertion(BASES, 1000, 12)
    decoys = [
        (*true[:2], true[1] + "".join("ACGT"[number >> shift & 3] for shift in range(0, 10, 2)))
        for number in range(MAX_ALTS)
    ]
    bam = genome.bam(reads_from(BASES, [[true], []]))
    (record,) = genome.call(bam, "--alleles", genome.sites([_with_alts(*decoys[1:], true)]))
    assert record.gt == f"0/{MAX_ALTS}"
    too_many = genome.sites([_with_alts(*decoys, true)])
    assert f"more than {MAX_ALTS} ALTs" in genome.refusal(capsys, bam, "--alleles", too_many)


def test_a_cohort_rescues_a_weak_call_and_leaves_no_reads_missing(genome):
    variant = snp(BASES, 1000)
    reads = reads_from(BASES, [[]], depth=4)
    next(read for read in reads if read.offset(1000) is not None).show(1000, variant[2])
    for read in reads:
        read.quality = 25
    weak, carrier = genome.bam(reads, "weak"), reads_from(BASES, [[variant], []])
    assert genotypes(genome.call(weak)) == {}
    carriers = [genome.bam(carrier, f"carrier{number}") for number in range(4)]
    (record,) = genome.call(weak, *carriers, genome.bam([], "empty"))
    assert [unphased(each["GT"]) for each in record.samples] == ["0/1"] * 5 + ["./."]
    assert (record.info["AC"], record.info["AN"]) == ("5", "10")


def test_a_cohort_has_each_samples_own_ploidy(tmp_path):
    genome = Genome(tmp_path, {"chrX": BASES[:1000], "chrY": BASES[:1000]})
    reads = homozygous_at(0, [500], "chrX") + homozygous_at(0, [500], "chrY")
    bams = [genome.bam(reads, name) for name in ("her", "him")]
    vcf = genome.run("call", *bams, "--sex", "female", "--sex", "him=male")
    assert [[call["GT"] for call in each.samples] for each in records(vcf)] == [
        ["1/1", "1"],
        [".", "1"],
    ]
    assert len(lines(genome.normalized(vcf))) == 2
