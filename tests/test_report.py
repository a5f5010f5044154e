"""The report's figures beside slow, obvious counts, and its page in a real browser."""

import base64
import hashlib
import json
import os
import random
import re
import shutil
import subprocess
from collections import Counter
from urllib.parse import unquote
from xml.etree import ElementTree

import pysam
import pytest
from nextflow_runs import tool

from bcaller.cli.main import main
from bcaller.formats.vcf import reader as vcf_input
from bcaller.report.calls import summarize_calls

HOSTILE = "_</td><script>document.title='RAN'</script> \"$x^$\" & 様"
HEADER = "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"


def write_calls(path, samples, seed=0, records=400):
    chance, lines = random.Random(seed), []
    sites = ["A G", "C T,A", "g t", "A ATT,AT", "ACC A,GCC", "T *,C", "AC GT", "A <DEL>"]
    sites.append("A A" + "C" * 30)
    for position in range(1, records + 1):
        ref, alts = chance.choice(sites).split()
        count, cells = alts.count(",") + 2, []
        keys = ["GT", *chance.sample(["DP", "AD", "PL"], 3)]
        for _ in samples:
            ploidy = chance.choice([1, 2, 2])
            alleles = [str(chance.randrange(count)) for _ in range(ploidy)]
            genotypes = count if ploidy == 1 else count * (count + 1) // 2
            values = {
                "GT": chance.choice("/|").join(alleles),
                "DP": str(chance.randrange(100)),
                "AD": ",".join(str(chance.randrange(9)) for _ in range(count)),
                "PL": ",".join(str(chance.randrange(4)) for _ in range(genotypes)),
            }
            cells.append(":".join(map(values.get, keys)) if chance.random() < 0.9 else "./.")
        fixed = [f"c{position // 150}", str(position), ".", ref, alts, "9"]
        fixed += [chance.choice(["PASS", "PASS", ".", "Bad"]), ".", ":".join(keys)]
        lines.append("\t".join(fixed + cells) + "\n")
    path.write_text(HEADER + "\t".join(samples) + "\n" + "".join(lines))
    return path


def slow_counts(path, column):
    found = Counter()
    for line in path.read_text().upper().splitlines()[2:]:
        _, _, _, ref, alts, _, verdict, _, keys, *cells = line.split("\t")
        values = dict(zip(keys.split(":"), cells[column].split(":"), strict=False))
        alleles = [ref, *alts.split(",")]
        called = sorted(int(each) for each in re.findall(r"\d", values["GT"]))
        carried = {alleles[each] for each in called if each} - {"*"}
        if verdict == "BAD":
            found["filtered"] += bool(carried) or len(cells) == 1
            continue
        if not called:
            continue
        costs = [*map(int, values["PL"].split(","))]
        pairs = [[low, high] for high in range(len(alleles)) for low in range(high + 1)]
        own = costs[pairs.index(called) if len(called) == 2 else called[0]]
        found["prior", "compared"] += any(called) or own > min(costs)
        if any(called) and costs[0] == min(costs):
            found["prior", "added"] += 1
        elif own > min(costs):
            found["prior", "altered" if any(called) else "removed"] += 1
        if carried:
            found["heterozygous" if len(set(called)) == 2 else "homozygous"] += 1
            found["depths", values["DP"]] += 1
            shown = [int(values["AD"].split(",")[each]) for each in called]
            if len(set(called)) == 2 and sum(shown):
                found["allele_balance", f"{round(20 * (shown[1] / sum(shown))) / 20:g}"] += 1
        for alt in carried:
            if alt == "<DEL>" or (len(alt) == len(ref) and alt[1:] != ref[1:]):
                found["others"] += 1
            elif len(alt) == len(ref):
                found["snps"] += 1
                found["transitions"] += ref[0] + alt[0] in ("AG", "GA", "CT", "TC")
            else:
                found["insertions" if len(alt) > len(ref) else "deletions"] += 1
                found["indel_lengths", str(min(len(alt) - len(ref), 20))] += 1
    return found


@pytest.mark.parametrize("width", [1, 3])
def test_counts_are_those_of_a_loop_over_the_records(tmp_path, monkeypatch, width):
    monkeypatch.setattr(vcf_input, "PIECE_BYTES", 1000)
    path = write_calls(tmp_path / "c.vcf", "abc"[:width], width, 2000)
    for column, part in enumerate(summarize_calls(path).values()):
        ratio, flat = part.pop("ti_tv"), Counter()
        for name, value in part.items():
            nested = isinstance(value, dict)
            flat.update({(name, key): n for key, n in value.items()} if nested else {name: value})
        assert flat == slow_counts(path, column)
        assert ratio == round(flat["transitions"] / (flat["snps"] - flat["transitions"]), 4)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A real run at low depth, with every tenth read a duplicate, and a hostile contig's name."""
    folder = tmp_path_factory.mktemp("report")
    fasta, prior, bam = folder / "ref.fa", folder / "prior.h5", folder / "marked.bam"
    fasta.write_text(">a$b^$&c\n" + "".join(random.Random(0).choices("ACGT", k=40000)) + "\n")
    tool("simulate", "-o", folder, "-f", fasta, "--panel-size", 20, "--depth", 4)
    with (
        pysam.AlignmentFile(folder / "sample1.bam") as reads,
        pysam.AlignmentFile(bam, "wb", template=reads) as marked,
    ):
        for number, read in enumerate(reads):
            read.is_duplicate = number % 10 == 0
            marked.write(read)
    pysam.index(str(bam))
    tool("prior", "-f", fasta, "-o", prior, folder / "population.vcf.gz")
    common = "-f", fasta, "--prior", prior
    for name, span in (("one", "1-20480"), ("two", "20481-40000")):
        options = "-r", f"a$b^$&c:{span}", "--sample", HOSTILE
        tool("count", *common, "-o", folder / f"{name}.parquet", *options, bam)
    counts, calls = sorted(folder.glob("*.parquet")), folder / "calls.vcf.gz"
    tool("call", *common, "-o", calls, "--sample", HOSTILE, bam)
    truth = folder / "sample1.truth.vcf.gz"
    tool("evaluate", "-f", fasta, "-o", folder / "scores", "--truth", truth, calls)
    classes = folder / "<b>.classes.tsv"
    classes.write_text("class\treads\tsummed_probability\nnormal\t90\t1\n<img src=x>\t10\t1\n")
    tool("report", *common, "-o", folder / "report", calls, *counts, folder / "scores", classes)
    return folder


def test_figures_agree_with_the_files_that_they_come_from(run):
    figures = json.loads((run / "report.json").read_text())
    ((name, own),) = figures["samples"].items()
    assert name == HOSTILE
    with pysam.AlignmentFile(run / "marked.bam") as reads:
        marks = Counter("duplicate" if read.is_duplicate else "used" for read in reads)
    assert Counter(own["reads"]) == marks
    assert 3 < own["depth"]["mean_depth"] < 4.5
    scores, ours = json.loads((run / "scores/summary.json").read_text()), own["evaluation"]
    assert own["calls"]["snps"] == scores["snp"]["tp_query"] + scores["snp"]["fp"]
    assert ours["curves"]["snp"][-1][1:] == [scores["snp"]["recall"], scores["snp"]["precision"]]
    assert sum(each["wrong"] for each in ours["calibration"]) == scores["all"]["fp"] > 0
    (track,) = figures["run"]["prior"]["contigs"].values()
    assert len(track["snp_factor"]) == len(track["mutation_rate"]) == 8
    general = json.loads((run / "report.multiqc/bcaller_general_mqc.json").read_text())
    ((shown, row),) = general["data"].items()
    assert (row["calls_snps"], set(shown) & set("<>&\"'")) == (own["calls"]["snps"], set())


def test_stored_figures_give_the_same_page_and_old_sections_go(run, tmp_path):
    tool("report", "-o", tmp_path / "again.html", run / "report.json")
    assert (tmp_path / "again.html").read_bytes() == (run / "report.html").read_bytes()
    tool("report", "-o", tmp_path / "again", run / "one.parquet")
    names = {path.name for path in (tmp_path / "again.multiqc").iterdir()}
    assert names == {"bcaller_general_mqc.json", "bcaller_reads_mqc.json"}


def in_browser(page, folder):
    """The page's HTML once its scripts have run."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [chromium, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder}"]
    done = subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=120)
    return done.stdout.decode()


def test_in_a_browser_names_stay_text_charts_load_and_columns_sort(run, tmp_path):
    calls = write_calls(tmp_path / "c.vcf", ["s10", "s9", HOSTILE + "2"])
    tool("report", "-o", tmp_path / "r", run / "report.json", calls)
    text = (tmp_path / "r.html").read_text()
    pictures = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', text)
    drawn = " ".join(
        "".join(ElementTree.fromstring(base64.b64decode(each)).itertext()) for each in pictures
    )
    assert all(name in drawn for name in ("a$b^$&c", "<img src=x>", HOSTILE[:12]))

    # With the policy gone, only the escaping keeps a name from running.
    probe = """<script>onload = () => {
        const table = document.querySelector("table");
        [...table.querySelectorAll("th")].find((each) => each.textContent == "SNPs").click();
        const rows = [...table.tBodies[0].rows];
        document.body.textContent = encodeURIComponent(JSON.stringify({
            title: document.title,
            drawn: [...document.images].map((each) => each.naturalWidth > 0),
            names: rows.map((row) => row.cells[0].textContent),
        }));
    }</script>"""
    (page := tmp_path / "probed.html").write_text(re.sub("<meta http-equiv.*>", probe, text))
    seen = json.loads(unquote(re.search("<body>(.*)</body>", in_browser(page, tmp_path / "p"))[1]))
    samples = json.loads((tmp_path / "r.json").read_text())["samples"]
    assert seen == {
        "title": "BCaller report: 4 samples",
        "drawn": [True] * 9,
        "names": sorted(samples, key=lambda name: samples[name]["calls"]["snps"]),
    }
    script = re.search("<script>(.*)</script>", text, re.DOTALL)[1]
    assert f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}" in text
    assert not re.search(r'(src|href)="(?!data:|#)', text)


@pytest.mark.parametrize(("samples", "records"), [(500, 60), (1, 0)])
def test_many_samples_or_no_calls_make_a_small_page(tmp_path, samples, records):
    calls = write_calls(tmp_path / "c.vcf", [f"s{n}" for n in range(samples)], records=records)
    tool("report", "-o", tmp_path / "r", calls)
    text = (tmp_path / "r.html").read_text()
    assert f"<td>s{samples - 1}</td>" in text
    assert len(text) < 1_000_000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ref.fa", "ref.fa: is no output that a report shows"),
        ("prior.h5", "prior.h5: is n"),
        ("population.vcf.gz.tbi", "does not begin with a header"),
        ("one.parquet one.parquet", "is given twice"),
        ("calls.vcf.gz report.json", "gives the calls of"),
        ("<b>.classes.tsv", "does not name its sample; name it with --sample"),
        ("--prior prior.h5 calls.vcf.gz", "--prior needs the reference"),
        ("edited.json", "has changed since it was written"),
        ("cut.parquet", "cut.parquet: is no output that a report shows, or is damaged"),
        ("-o report report.json", "report.json: is also an input"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(run)
    (run / "edited.json").write_text((run / "report.json").read_text().replace("snps", "SNPs"))
    (run / "cut.parquet").write_bytes((run / "one.parquet").read_bytes()[:-9])
    assert main(["report", "-o", str(tmp_path / "r"), *words.split()]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())
