"""Simulated UMI families and spiked variants, measured from the BAM as a user would."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pysam
import pytest

from bcaller.cli.main import main
from bcaller.simulate import donor, population
from bcaller.simulate.dataset import SimulationOptions, simulate

PLAIN = SimulationOptions(contigs=1, length=6000, panel_size=2, depth=100)
DUPLEX = replace(PLAIN, umi="duplex")


def molecules_of(folder, options):
    """The reads of each strand of each molecule."""
    simulate(folder, options)
    molecules = defaultdict(lambda: defaultdict(list))
    with pysam.AlignmentFile(str(folder / "sample1.bam")) as bam:
        for read in bam:
            _, molecule, strand, _ = read.query_name.split(":")
            molecules[molecule][strand].append(read)
    return list(molecules.values())


def records_of(path):
    with pysam.VariantFile(str(path)) as vcf:
        return list(vcf)


def outer_end(read):
    if read.is_reverse:
        return read.reference_end + read.query_length - read.query_alignment_end
    return read.reference_start - read.query_alignment_start


def test_the_strands_of_a_duplex_swap_their_umis_and_their_mates(tmp_path):
    molecules = molecules_of(tmp_path, replace(DUPLEX, umi_error=0, umi_length=5))
    agree = []
    for molecule in molecules:
        (forward,), (reverse,) = ({read.get_tag("RX") for read in molecule[s]} for s in "AB")
        assert forward.split("-") == reverse.split("-")[::-1] and len(forward) == 11
        assert {read.flag for read in molecule["A"]} == {99, 147}
        assert {read.flag for read in molecule["B"]} == {163, 83}
        agree.append(len({outer_end(read) for read in molecule["A"] + molecule["B"]}) == 2)
    assert np.mean(agree) > 0.98  # a slip near a read's end can move it
    assert molecules[0]["A"][0].get_tag("MQ") == 60
    sizes = [len(reads) / 2 for molecule in molecules for reads in molecule.values()]
    assert np.mean(sizes) == pytest.approx(3, rel=0.04)
    assert np.var(sizes) == pytest.approx(2 + 2**2 / 2, rel=0.15)


@pytest.mark.parametrize(("umi", "both"), [("single", 0), ("duplex", 0.3)])
def test_a_lone_strand_is_either_one_and_umis_are_misread(tmp_path, umi, both):
    options = replace(PLAIN, umi=umi, both_strands=0.3, umi_error=0.01)
    molecules = molecules_of(tmp_path, options)
    strands = Counter("".join(sorted(molecule)) for molecule in molecules)
    assert strands["AB"] / len(molecules) == pytest.approx(both, abs=0.03)
    assert strands["A"] == pytest.approx(strands["B"], rel=0.15)
    differ = []
    for reads in (reads for molecule in molecules for reads in molecule.values()):
        umis = [read.get_tag("RX").replace("-", "") for read in reads if read.is_read1]
        differ += [a != b for umi in umis[1:2] for a, b in zip(umis[0], umi, strict=True)]
        assert len(umis[0]) == (16 if both else 8)
    assert np.mean(differ) == pytest.approx(0.02, rel=0.25)


def disagreement(pairs):
    """The share of bases of top quality in which two gapless reads from one place differ."""
    compared = different = 0
    for reads in pairs:
        if {(read.pos, read.cigarstring) for read in reads} == {(reads[0].pos, "150M")}:
            sure = np.all([np.array(read.query_qualities) == 37 for read in reads], axis=0)
            first, second = (np.array(list(read.query_sequence)) for read in reads)
            compared, different = compared + sure.sum(), different + (first != second)[sure].sum()
    return different / compared


@pytest.mark.parametrize(("damage", "pcr_error"), [(2e-3, 0), (0, 2e-3)])
def test_damage_is_shared_by_a_strand_and_a_pcr_error_is_not(tmp_path, damage, pcr_error):
    molecules = molecules_of(tmp_path, replace(DUPLEX, damage=damage, pcr_error=pcr_error))
    forward = [[[r for r in each[s] if not r.is_reverse] for s in "AB"] for each in molecules]
    within = disagreement(a[:2] for a, _ in forward if len(a) > 1)
    between = disagreement((a[0], b[0]) for a, b in forward)
    assert within / 2 == pytest.approx(2e-4 + pcr_error, rel=0.25)
    assert between / 2 == pytest.approx(2e-4 + pcr_error + damage, rel=0.15)


def shows(read, spike):
    """Whether the read has the allele; None if it does not reach the site."""
    pairs = read.get_aligned_pairs()
    offsets = {place: offset for offset, place in pairs if place is not None}
    if len(spike.ref) == len(spike.alts[0]):
        offset = offsets.get(spike.start)
        return None if offset is None else read.query_sequence[offset] == spike.alts[0]
    first, last = offsets.get(spike.start), offsets.get(spike.stop)
    return None if None in (first, last) else read.query_sequence[first:last] == spike.alts[0]


@pytest.mark.parametrize("umi", ["none", "duplex"])
def test_the_spikes_file_counts_what_the_reads_show(tmp_path, monkeypatch, umi):
    monkeypatch.setattr(population, "STRETCH_BASES", 1500)
    monkeypatch.setattr(donor, "BATCH_BASES", 14_000)
    options = replace(PLAIN, umi=umi, contigs=2, spikes=90, spike_fractions=(0.1, 0.4))
    simulate(tmp_path, replace(options, family_size=1))
    spikes = records_of(tmp_path / "sample1.spikes.vcf.gz")
    assert Counter(spike.chrom for spike in spikes) == {"chr1": 45, "chr2": 45}
    germline = {(r.chrom, r.pos) for r in records_of(tmp_path / "sample1.truth.vcf.gz")}
    totals, indels = defaultdict(lambda: np.zeros(2)), np.zeros(2)
    with pysam.AlignmentFile(str(tmp_path / "sample1.bam")) as bam:
        for spike in spikes:
            assert 400 <= spike.pos <= 5600 and (spike.chrom, spike.pos) not in germline
            votes = defaultdict(list)
            for read in bam.fetch(spike.chrom, spike.start, spike.stop):
                if (vote := shows(read, spike)) is not None:
                    votes[read.query_name.split(":")[1]].append(vote)
            carriers, molecules = spike.info["CARRIERS"][0], spike.info["MOLECULES"]
            seen = sum(map(any, votes.values()))
            if len(spike.ref) == len(spike.alts[0]):
                assert abs(seen - carriers) <= 3 and abs(len(votes) - molecules) <= 8
            else:
                indels += seen, carriers
            totals[round(spike.info["AF"][0], 3)] += carriers, molecules
    assert indels[1] > 20 and 0.75 < indels[0] / indels[1] <= 1.05  # read ends hide some
    assert set(totals) == {0.1, 0.4}
    for fraction, (carriers, molecules) in totals.items():
        assert carriers / molecules == pytest.approx(fraction, rel=0.12)
        assert molecules / 45 == pytest.approx(100, rel=0.08)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--family-size 2", 2, "--family-size needs --umi"),
        ("--umi single --both-strands 0.5", 2, "--both-strands needs --umi duplex"),
        ("--spike-fraction 0.1", 2, "--spike-fraction needs --spikes"),
        ("--spikes 2 --spike-fraction nan", 1, "--spike-fraction: is out of range"),
        ("--spikes 500", 1, "--spikes 500: is more than fit in 2400 bases"),
        ("--spikes 1 --samples 301", 1, "give at most 300"),
        ("--umi duplex --depth 9000 --family-size 9", 1, "over 100,000 read pairs a site"),
    ],
)
def test_bad_options_get_one_line_and_no_files(tmp_path, capsys, arguments, status, message):
    assert main(["simulate", "-o", str(tmp_path), "--length=2000", *arguments.split()]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())
