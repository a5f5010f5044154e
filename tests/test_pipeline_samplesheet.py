import json

import pytest

from bcaller.cli.main import main

CLEAN = "sample,reads,truth,confident\n007,a.bam,t.vcf.gz,c.bed\nNA,b c.cram,,\n"
EXPECTED = [
    {"id": "007", "reads": "a.bam", "truth": "t.vcf.gz", "confident": "c.bed"},
    {"id": "NA", "reads": "b c.cram", "truth": None, "confident": None},
]


def check(tmp_path, text):
    """The exit status, and the samples if any were written."""
    sheet, output = tmp_path / "samples.csv", tmp_path / "samples.json"
    sheet.write_bytes(text.encode())
    status = main(["samplesheet", "-o", str(output), str(sheet)])
    return status, json.loads(output.read_text()) if output.exists() else None


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n,,,\n\n# a comment\n"),
        CLEAN.replace("sample,reads", "#Sample,READS"),
        CLEAN.replace(",,\n", ",NA,.\n"),
        CLEAN.replace(",,\n", ""),
        "Run 12, second batch\n\n" + CLEAN,
        'sex,truth,notes,reads,sample,umi,confident\n,t.vcf.gz,"x, y",a.bam,007,,c.bed\n'
        ',,,"b c.cram",NA,,\n',
    ],
)
def test_a_sheet_as_people_save_it_gives_the_clean_result(tmp_path, text):
    status, samples = check(tmp_path, text)
    assert status == 0
    assert [{key: row[key] for key in EXPECTED[0]} for row in samples] == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header with the columns sample and reads"),
        ("sample,bam\na,a.bam\n", "has no header with the columns sample and reads"),
        ("sample,reads\n", "has no samples"),
        ("sample,reads,Reads\na,a.bam,b.bam\n", "line 1: column reads appears twice"),
        ("sample,reads,thruth\na,a.bam,t.vcf\n", "line 1: column thruth is unknown; name it truth"),
        ("sample,reads\n\na,a.bam\nA,b.bam\n", "line 4: sample A repeats a of line 3"),
        ("sample,reads\na,a,b.bam\n", "line 2: has more cells than the header"),
        ("sample,reads\n,a.bam\n", "line 2: sample name '' is empty"),
        ('sample,reads\n"a\nb",a.bam\n', "has control characters"),
        ("sample,reads\n../a,a.bam\n", "line 2: sample name ../a cannot name its results folder"),
        ("sample,reads\n..,a.bam\n", "cannot name its results folder"),
        ("sample,reads\nprior.h5,a.bam\n", "cannot name its results folder"),
        (f"sample,reads\n{'é' * 101},a.bam\n", "at most 200 bytes"),
        ("sample,reads\na\n", "line 2: sample a has no reads"),
        ("sample,reads\na,a_R1.fastq.gz\n", "line 2: a_R1.fastq.gz is not a BAM or CRAM"),
        ("sample,reads,confident\na,a.bam,c.bed\n", "line 2: has confident regions but no truth"),
        ("sample,reads,sex\na,a.bam,1\n", "line 2: sex 1 is not understood; write female or male"),
        ("sample,reads\nCohort,a.bam\n", "cannot name its results folder"),
        ("sample,reads\nreport.html,a.bam\n", "cannot name its results folder"),
        ("sample,reads\npipeline_info,a.bam\n", "cannot name its results folder"),
        ("sample,reads\na,ftp://h/a.bam\n", "line 2: ftp://h/a.bam cannot be read by byte ranges"),
    ],
)
def test_each_rule_has_its_message(tmp_path, capsys, text, message):
    assert check(tmp_path, text) == (1, None)
    (line,) = capsys.readouterr().err.splitlines()
    assert "samples.csv" in line
    assert message in line


@pytest.mark.parametrize(
    "cells",
    [
        "https://h/a.bam?signature=hush,",
        "https://hush@h/a.fastq,",
        "s3://key:hu/hush@bucket/a.bam,",
        "gs://b/a.bam##idx##https://h/a.bai?hush,",
        "a.bam,https://h/truth.vcf.gz?hush",
    ],
)
def test_a_url_that_may_hold_a_secret_is_refused_and_not_repeated(tmp_path, capsys, cells):
    assert check(tmp_path, f"sample,reads,truth\na,{cells}\n") == (1, None)
    message = capsys.readouterr().err
    assert "is a URL with a query string or user name" in message
    assert "hush" not in message


def test_plain_urls_stay_as_typed(tmp_path):
    urls = ["s3+http://b/a.bam", "http://h:80/me@lab/a.bam", "gs://b/a.cram##idx##gs://c/a.crai"]
    rows = "".join(f"s{number},{url}\n" for number, url in enumerate(urls))
    assert [row["reads"] for row in check(tmp_path, "sample,reads\n" + rows)[1]] == urls


def test_a_sex_has_several_spellings(tmp_path):
    spellings = ["Female", "f", "XX", "MALE", "M", "xy", "", "Unknown", "NA"]
    rows = "".join(f"s{number},a.bam,{sex}\n" for number, sex in enumerate(spellings))
    _, samples = check(tmp_path, "sample,reads,Sex\n" + rows)
    assert [row["sex"] for row in samples] == ["female"] * 3 + ["male"] * 3 + [None] * 3


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["", "No", "FALSE", "none", "NA", "off", "0"], None),
        (["yes", "True", "SINGLE", "simplex", "on", "1", "RX", "rx"], (False, "RX", None)),
        (["Duplex", "paired", "yes, duplex", "duplex+RX"], (True, "RX", None)),
        (["ox", "single OX"], (False, "OX", None)),
        (["duplex tag:Za"], (True, "Za", None)),
        (["name:_", "NAME=_ single"], (False, None, "_")),
        (["duplex name::", "Name::, duplex"], (True, None, ":")),
        (["name:+"], (False, None, "+")),
    ],
)
def test_a_umi_has_several_spellings(tmp_path, cells, expected):
    rows = "".join(f's{number},a.bam,"{cell}"\n' for number, cell in enumerate(cells))
    _, samples = check(tmp_path, "sample,reads,UMI\n" + rows)
    assert {row["umi"] and tuple(row["umi"].values()) for row in samples} == {expected}


@pytest.mark.parametrize(
    "cell",
    ["maybe", "12", "+", "NNNNNN", "single duplex", "duplex no", "RX name:_", "name", "name:x"],
)
def test_an_unclear_umi_is_refused(tmp_path, capsys, cell):
    assert check(tmp_path, f"sample,reads,umi\na,a.bam,\nb,b.bam,{cell}\n") == (1, None)
    assert f"line 3: umi {cell} is not understood; write no, single" in capsys.readouterr().err


def test_what_is_passed_over_is_reported(tmp_path, capsys):
    status, samples = check(tmp_path, "sample,reads,lane\n#1,a.bam,1\nb,b.bam,2\n")
    assert (status, [(row["line"], row["id"]) for row in samples]) == (0, [(3, "b")])
    messages = capsys.readouterr().err
    assert "ignored the column lane" in messages
    assert "line 2: skipped, since it starts with #" in messages
