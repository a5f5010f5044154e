"""`bcaller context`, on made-up calls whose errors follow known rules."""

import json
import random
import re
from itertools import pairwise

import numpy as np
import pysam
import pytest
from gene_tables import read_table, write_table
from hypothesis import given
from hypothesis import strategies as st
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.cli.main import main
from bcaller.context import features
from bcaller.context.examples import Examples, no_change
from bcaller.context.fit import assign_folds
from bcaller.context.measures import auroc, bayes_error
from bcaller.context.options import Training
from bcaller.formats.genome.reference import encode

GENOME = random_bases(120_000, 3)
DEFINITIONS = """##INFO=<ID=QD,Number=1,Type=Float,Description="">
##INFO=<ID=TRUE,Number=1,Type=Integer,Description="">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">
#CHROM"""


def context(*words):
    return main(["context", *map(str, words)])


def examples(lefts, rights, wrong=None, places=None):
    sides = (np.array([encode(each) for each in side]) for side in (lefts, rights))
    return Examples(*sides, no_change(len(rights)), {}, wrong, places)


@given(
    st.text("ACN", max_size=14), st.text("ACGN", min_size=1, max_size=14), st.text("AC", max_size=8)
)
def test_repeat_structure_equals_its_definition(left, right, change):
    def periodic(text, unit):
        text = text.partition("N")[0]
        return max(n for n in range(len(text) + 1) if text[:n] == (text[:unit] * n)[:n])

    one = examples([left], [right])
    one.change[0, : len(change)] = encode(change)
    found, whole = features.structure(one)[0].tolist(), left + right
    for unit in range(1, 7):
        same = "".join(
            "x" if a == b != "N" else " " for a, b in zip(whole, whole[unit:], strict=False)
        )
        longest = max(map(len, same.split(" ")))
        assert found[unit - 1 : 18 : 6] == [
            periodic(right, unit),
            periodic(left[::-1], unit),
            longest,
        ]
    for counts, side in ((found[18:22], left), (found[22:26], right)):
        plain = side.replace("N", "A")
        assert counts[0] == side.count("C") + side.count("G")
        assert counts[2] == sum(a == b for a, b in pairwise(side))
        assert counts[3] == len({plain[at : at + 3] for at in range(len(side) - 2)})
    if change:
        units = [u for u in range(1, len(change) // 2 + 1) if periodic(change, u) == len(change)]
        unit = min(units, default=len(change))
        assert found[26:28] == [
            unit,
            max(n for n in range(len(right) + 1) if right[:n] == (change[:unit] * n)[:n]),
        ]


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=20))
def test_auroc_and_bayes_error_equal_their_definitions(calls):
    scores, wrong = map(np.array, zip(*calls, strict=True))
    pairs = [(a > b) + (a == b) / 2 for a in scores[wrong] for b in scores[~wrong]]
    assert auroc(scores, wrong) == (pytest.approx(np.mean(pairs)) if pairs else None)
    best = sum(max(calls.count((each, True)), calls.count((each, False))) for each in range(4))
    found = bayes_error(
        examples([""] * len(calls), ["ACGT"[each] for each in scores], wrong), False
    )
    assert found["error"] == pytest.approx(1 - best / len(calls))


@pytest.mark.parametrize(("span", "size"), [(30_000_000, 1_000_000), (300_000, 10_000)])
def test_a_block_is_never_split_between_folds(span, size):
    places = np.random.default_rng(0).integers(span, size=500)
    folds, _ = assign_folds(examples([""] * 500, ["A"] * 500, None, places), Training())
    assert set(folds) == set(range(5))
    assert len(set(zip(places // size, folds, strict=True))) == len(set(places // size))


def motif_table(path, count, shuffled=False):
    """GAT at 4 to 6 makes a call wrong four times in five, not one in ten."""
    rng = random.Random(count)
    contexts = [random_bases(12, rng.random()) for _ in range(count)]
    contexts = [each[:3] + "GAT" + each[6:] if rng.random() < 0.15 else each for each in contexts]
    wrong = [int(rng.random() < (0.8 if each[3:6] == "GAT" else 0.1)) for each in contexts]
    return write_table(
        path, {"context": contexts, "wrong": rng.sample(wrong, count) if shuffled else wrong}
    )


@pytest.mark.parametrize(
    "options", ["", "--loss f1", "--preset contextnn", "--preset contextnn --loss f1"]
)
def test_a_planted_motif_is_learned_and_explained(tmp_path, options):
    train, test = (
        motif_table(tmp_path / "train.tsv", 4000),
        motif_table(tmp_path / "test.tsv", 2000),
    )
    model = tmp_path / "model.json"
    assert context("train", "-o", model, *options.split(), train) == 0
    assert context("predict", "-o", tmp_path / "scored.tsv", "--model", model, test) == 0
    scored = read_table(tmp_path / "scored.tsv")
    assert list(scored) == ["context", "wrong", "p_wrong"]
    planted = np.array([each[3:6] == "GAT" for each in scored["context"]])
    assert scored["p_wrong"][planted].mean() == pytest.approx(0.8, abs=0.15)
    assert scored["p_wrong"][~planted].mean() == pytest.approx(0.1, abs=0.03)
    assert context("explain", "-o", tmp_path / "x", "--model", model, train) == 0
    table = read_table(tmp_path / "x.attribution.tsv")
    top = np.argsort(table["attribution"])[-3:]
    assert sorted(zip(table["position"][top], table["base"][top], strict=True)) == [
        ("4", "G"),
        ("5", "A"),
        ("6", "T"),
    ]
    assert read_table(tmp_path / "x.contexts.tsv")["context"][0][3:6] == "GAT"
    assert (tmp_path / "x.attribution.png").read_bytes().startswith(b"\x89PNG")


def test_shuffled_labels_teach_nothing(tmp_path):
    table = motif_table(tmp_path / "train.tsv", 4000, shuffled=True)
    assert context("train", "-o", tmp_path / "m", "--report", tmp_path / "r", table) == 0
    report = json.loads((tmp_path / "r").read_text())
    assert report["held_out"]["auroc"] == pytest.approx(0.5, abs=0.035)
    assert "alone in their context" in report["bayes"]["no_true_bound_because"][0]


def test_sweep_shows_where_the_signal_lies(tmp_path):
    table = motif_table(tmp_path / "train.tsv", 2000)
    assert context("sweep", "-o", tmp_path / "s", "--lengths", "3,6,40", table) == 0
    found = read_table(tmp_path / "s.sweep.tsv")
    assert (list(found["side"]), list(found["length"])) == (["right"] * 2, [3, 6])
    assert found["auroc"][0] < 0.56 < 0.72 < found["auroc"][1]
    assert (tmp_path / "s.sweep.png").exists()


def write_calls(stem, rows, samples=("s",), form="plain"):
    text = vcf_text({"c": len(GENOME)}, rows, samples).replace("#CHROM", DEFINITIONS)
    return write_vcf(stem, text, form)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Insertions whose QD says whether they are true, with SNPs between; and their model."""
    folder, rng = tmp_path_factory.mktemp("study"), random.Random(0)
    write_fasta(folder / "ref.fa", {"c": GENOME})
    calls, truth = [], []
    for at in range(100, len(GENOME) - 100, 100):
        true, base = rng.random() < 0.7, GENOME[at - 1]
        alt = base + random_bases(rng.choice([1, 3, 90]), at) if at % 500 else "AC"[base == "A"]
        site = ["c", at, ".", base, alt, rng.randrange(99), rng.choice([".", "PASS"])]
        calls.append(
            [*site, f"QD={rng.gauss(3 * true, 1):.2f}", "GT:AD", f"0/1:9,{rng.randrange(9)}"]
        )
        truth += [[*site, ".", "GT", "0/1"]] * true
    write_calls(folder / "calls", calls)
    fasta = ["-f", f"{folder}/ref.fa"]
    words = ["-o", str(folder), "--truth", str(write_calls(folder / "truth", truth))]
    assert main(["evaluate", *fasta, *words, f"{folder}/calls.vcf"]) == 0
    words = ["-o", folder / "model", "--report", folder / "report", folder / "annotated.vcf.gz"]
    assert context("train", *fasta, *words) == 0
    return folder, calls


def predict(folder, calls, output, *options):
    return context(
        "predict",
        "-o",
        output,
        "-f",
        folder / "ref.fa",
        "--model",
        folder / "model",
        *options,
        calls,
    )


def body(path):
    with pysam.BGZFile(str(path)) as file:
        return [line.split("\t") for line in file.read().decode().splitlines() if line[0] != "#"]


def test_predict_adds_its_field_and_filter_and_changes_nothing_else(study, tmp_path):
    folder, calls = study
    assert json.loads((folder / "report").read_text())["held_out"]["auroc"] > 0.95
    calls = [[*row[:6], "low" if row[1] % 700 == 0 else row[6], *row[7:]] for row in calls]
    given = write_calls(tmp_path / "in", calls, form="gzip")
    assert predict(folder, given, tmp_path / "out.vcf.gz", "--filter-at", 0.4) == 0
    filters = set()
    for before, after in zip(calls, body(tmp_path / "out.vcf.gz"), strict=True):
        before = [*map(str, before)]
        if len(before[4]) > 1:
            chance = after[7].removeprefix(f"{before[7]};PWRONG=")
            before[7] += f";PWRONG={chance}"
            if float(chance) >= 0.4:
                before[6] = "low;PWRONG" if before[6] == "low" else "PWRONG"
        assert after == before
        filters.add(after[6])
    assert filters == {".", "PASS", "low", "PWRONG", "low;PWRONG"}
    with pysam.VariantFile(f"{tmp_path}/out.vcf.gz") as vcf:
        assert 0 <= next(vcf.fetch("c", 99, 100)).info["PWRONG"] <= 1
    assert (
        predict(folder, tmp_path / "out.vcf.gz", tmp_path / "again.vcf.gz", "--filter-at", 0.4) == 0
    )
    assert body(tmp_path / "again.vcf.gz") == body(tmp_path / "out.vcf.gz")
    assert (
        predict(folder, given, tmp_path / "part.vcf.gz", "--filter-at", 0.4, "-r", "c:300-900") == 0
    )
    assert body(tmp_path / "part.vcf.gz") == body(tmp_path / "out.vcf.gz")[2:9]


def test_a_call_scores_the_same_however_it_is_spelled(study, tmp_path):
    at = 1 + re.search(r"(?<=.{200})[^A]AAAA", GENOME).start()
    base, rest = GENOME[at - 1], ["50", ".", "QD=1"]
    rows = [
        ["c", at, ".", base, base + "A", *rest, "GT:AD", "0/1:9,4"],
        ["c", at + 3, ".", "AA", "aaa", *rest, "GT:AD", "1|0:9,4"],
        ["c", at, ".", base, f"{base}T,{base}A", *rest, "GT:DP:AD", "0/2:13:9,0,4"],
        ["c", at, ".", base, base + "A", *rest, "GT:AD", "0/0:9,4"],
    ]
    assert predict(study[0], write_calls(tmp_path / "in", rows), tmp_path / "out.vcf") == 0
    *infos, uncalled = (row[7] for row in body(tmp_path / "out.vcf"))
    assert (len(set(infos)), "PWRONG" in infos[0], uncalled) == (1, True, "QD=1")


def test_what_a_comparison_adds_is_never_learned(study, tmp_path):
    """As hap.py can leave it: the truth's INFO and QUAL in the shared columns, and no QD."""
    folder, rows = study[0], body(study[0] / "annotated.vcf.gz")
    for row in rows:
        row[5:8] = ("50", ".", "TRUE=1;BS=1") if ":TP:" in row[10] else ("0", ".", ".")
    rows.append(
        ["c", 119_950, ".", GENOME[119_949], "N", 50, ".", "TRUE=1", "GT:BD", "0/1:FN", "./.:."]
    )
    header = pysam.VariantFile(f"{folder}/annotated.vcf.gz").header
    (tmp_path / "happy.vcf").write_text(
        str(header) + "".join("\t".join(map(str, row)) + "\n" for row in rows)
    )
    words = [
        "-f",
        folder / "ref.fa",
        "-o",
        tmp_path / "m",
        "--report",
        tmp_path / "r",
        tmp_path / "happy.vcf",
    ]
    assert context("train", *words) == 0
    assert json.loads((tmp_path / "r").read_text())["held_out"]["auroc"] < 0.57
    assert context("train", "--calls", folder / "calls.vcf", *words) == 0
    assert json.loads((tmp_path / "r").read_text()) == json.loads((folder / "report").read_text())


def test_snps_on_request(study, tmp_path):
    folder, calls = study
    words = ["--variants", "snps", "-f", folder / "ref.fa", folder / "annotated.vcf.gz"]
    assert context("train", "-o", tmp_path / "model", *words) == 0
    assert (
        predict(folder, folder / "calls.vcf", tmp_path / "out.vcf", "--model", tmp_path / "model")
        == 0
    )
    assert ["PWRONG" in row[7] for row in body(tmp_path / "out.vcf")] == [
        len(row[4]) == 1 for row in calls
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"##INFO=<ID=QD.*\n", "", "lacks INFO/QD"),
        (r"QD=[-\d.]+", ".", "lacks INFO/QD"),
        (r"GT:AD\t0/1:.*", "GT\t0/1", "lacks FORMAT/AD"),
        (r"\t\d+\t(\.|PASS)\tQD", r"\t.\t.\tQD", "lacks QUAL"),
        (r"(c\t100\t.*\n)(c\t200\t.*\n)", r"\2\1", "is not sorted"),
        (r"c\t100\t\.\t.", "c\t100\t.\tAAAAAAAAA", "REF at c:100 is not"),
        (r"c\t100\t", "d\t100\t", "has contigs (d)"),
    ],
)
def test_a_vcf_that_cannot_be_scored_is_refused(study, tmp_path, capsys, old, new, message):
    (tmp_path / "in.vcf").write_text(re.sub(old, new, (study[0] / "calls.vcf").read_text()))
    assert predict(study[0], tmp_path / "in.vcf", tmp_path / "out.vcf.gz") == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in.vcf"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("context,wrong\nACGT,1\nACG,0\n", "line 3: context is 'ACG', not 4 bases"),
        ("Context;Wrong\nACGT;1\nAC-T;0\n", "line 3: Context is 'AC-T', not DNA"),
        ("context\twrong\nACGT\t2\n", "not 0 or 1"),
        ("context\tlabel\nACGT\t1\n", "no column wrong"),
        ("context\twrong\nACGT\t1\n", "too few to learn from"),
        (vcf_text({}, []), "give its FASTA"),
    ],
)
def test_bad_examples_are_refused(tmp_path, capsys, text, message):
    (tmp_path / "in").write_text(text)
    assert context("train", "-o", tmp_path / "model", tmp_path / "in") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "model").exists()
