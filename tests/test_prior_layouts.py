"""Made-up files in the layouts of the public population sets."""

import pytest
from prior_files import Workbench, row


@pytest.fixture
def bench(tmp_path, capsys):
    return Workbench(tmp_path, capsys)


def counts(bench, records, *options, samples=()):
    """(AC, AN) of each of (FILTER, INFO, ...) that is kept, by its number."""
    rows = [
        row(at + 1, "ACGT"[at % 4], "CGTA"[at % 4], *rest, filters=status)
        for at, (status, *rest) in enumerate(records)
    ]
    keys = {pair.partition("=")[0] for each in records for pair in each[1].split(";")}
    vcf = bench.vcf(rows, samples=samples, infos=sorted(keys - {"AC", "AN", "AF"}))
    return {each[0] - 1: each[3:] for each in bench.listing(bench.prior(*options, vcf))}


def fields(pattern, count, total):
    values = {"AC": count, "AN": total, "AF": count / (total or 1)}
    return ";".join(f"{pattern.format(key)}={value}" for key, value in values.items())


@pytest.mark.parametrize(
    ("everyone", "europeans", "others", "failure"),
    [
        pytest.param("{}", "{}_nfe", "controls_{}_nfe {}_nfe_seu {}_raw", "RF", id="gnomAD 2.1"),
        pytest.param("{}", "{}_NFE", "{}_POPMAX", "AC0;RF", id="gnomAD 2.0"),
        pytest.param("{}", "{}-nfe", "{}-nfe-XX {}-raw", "AS_VQSR", id="gnomAD 3.1"),
        pytest.param("{}", "{}_nfe", "{}_non_v2_nfe {}_popmax", "InbreedingCoeff", id="3.1.2"),
        pytest.param("{}", "{}_nfe", "{}_non_ukb_nfe {}_joint {}_joint_nfe", "AC0", id="4 exomes"),
        pytest.param("{}", "{}_nfe", "{}_nfe_XX {}_grpmax", "AC0;AS_VQSR", id="4 genomes"),
        pytest.param(
            "{}_joint",
            "{}_joint_nfe",
            "{}_exomes {}_exomes_nfe {}_genomes {}_genomes_nfe {}_grpmax_joint {}_joint_raw",
            "BOTH_FILTERED",
            id="4.1 joint",
        ),
        pytest.param("{}", "gnomad_{}_nfe", "gnomad_{} {}_papuan", "AS_VQSR", id="HGDP+1kGP"),
        pytest.param("{}", "{}_EUR", "{}_EUR_unrel", "VQSRTrancheSNP99.80to100.00", id="1kGP"),
    ],
)
def test_counts_groups_and_filters(bench, everyone, europeans, others, failure):
    decoys = ";".join(fields(each, 1, 10) for each in others.split())
    info = f"{decoys};{fields(europeans, 20, 400)};{fields(everyone, 30, 1000)}"
    uncalled = f"{fields(europeans, 0, 0)};{fields(everyone, 3, 50)}"
    records = [("PASS", info), (failure, info), ("PASS", uncalled)]
    assert counts(bench, records) == {0: (30, 1000), 2: (3, 50)}
    assert counts(bench, records, "--ancestry", "nfe") == {0: (20, 400), 2: (3, 50)}
    assert "warning" not in bench.messages


def test_an_allele_that_one_of_the_joint_callsets_passed_has_that_one_s_counts(bench):
    joint, exomes, genomes = (
        f"{fields('{}_' + name, count, 1000)};{fields('{}_' + name + '_nfe', count, 500)}"
        for name, count in (("joint", 30), ("exomes", 10), ("genomes", 20))
    )
    records = [
        ("EXOMES_FILTERED", f"{joint};{exomes};{genomes}"),
        ("GENOMES_FILTERED", f"{joint};{exomes};{genomes}"),
        ("EXOMES_FILTERED", f"{joint};{exomes}"),
        ("EXOMES_FILTERED", f"{joint};{exomes};{fields('{}_genomes', 0, 1000)}"),
    ]
    assert counts(bench, records) == {0: (20, 1000), 1: (10, 1000)}
    assert counts(bench, records, "--ancestry", "nfe") == {0: (20, 500), 1: (10, 500)}


def test_topmed(bench):
    info = "VRT=1;NS=62784;AN=125568;AC=20;AF=0.000159276;Het=20;Hom=0"
    records = [(status, info, "NA:FRQ", "125568:0.000159276") for status in ("PASS", "SVM;DISC")]
    assert counts(bench, records, samples=["TOPMed"]) == {0: (20, 125568)}


@pytest.mark.parametrize(
    ("info", "count"),
    [
        ("FREQ=SGDP_PRJ:0,1|dbGaP_PopFreq:1,0", 0),
        ("FREQ=1000Genomes:0.8,0.2|Siberian:0.5,0.5|TOPMED:0.9,0.1", 500),
        ("FREQ=KOREAN:0.5,0.5|TOMMO:0.998,0.002", 10),
        ("FREQ=GnomAD:1,.|dbGaP_PopFreq:0.98,0.02", 100),
        ("CAF=[0.75,0.25];COMMON=1", 1250),
        ("TOPMED=0.99,0.01", 50),
        *((f"FREQ={each}", None) for each in ("SGDP_PRJ:0,1", "dbGaP_PopFreq:0.5,0.5")),
    ],
)
def test_dbsnp_s_small_studies_give_no_frequency(bench, info, count):
    found = counts(bench, [(".", info)])
    assert ("only listed" in bench.messages) == (count is None)
    assert count is None or found == {0: (count, 5000)}
