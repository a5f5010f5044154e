"""Training on spectra, and predicting from them."""

import csv

import numpy as np
import pytest

from bcaller.cli.main import main
from bcaller.formats.genome.channels import CHANNELS
from bcaller.formats.tables.spectra import Spectra
from bcaller.tumor.spectra.fit import measure

CLASSES = ["lung", "skin", "womb"]
# Close enough that the classes overlap, so that calibration has something to do.
SHARES = np.random.default_rng(0).dirichlet(np.full(len(CHANNELS), 8), len(CLASSES))


def drawn(count, seed):
    random, labels = np.random.default_rng(seed), np.arange(count) % len(CLASSES)
    counts = random.multinomial(random.integers(5, 200, count), SHARES[labels])
    return Spectra([f"{each:04}" for each in range(count)], [CLASSES[at] for at in labels], counts)


def tumor(*words):
    return main(["tumor", *map(str, words)])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "train.tsv").write_text(drawn(240, 1).text())
    assert tumor("train-spectra", "-o", folder / "model.json", folder / "train.tsv") == 0
    return folder / "model.json"


def predict(folder, model, text):
    (folder / "in.tsv").write_text(text)
    if tumor("predict-spectra", "-o", folder / "out.tsv", "--model", model, folder / "in.tsv"):
        return None
    return list(csv.DictReader((folder / "out.tsv").read_text().splitlines(), delimiter="\t"))


def test_new_samples_get_ranked_and_calibrated_probabilities(tmp_path, model):
    spectra = drawn(900, 2)
    rows = predict(tmp_path, model, spectra.text())
    chances = np.array([[float(row[name]) for name in CLASSES] for row in rows])
    assert [row["sample"] for row in rows] == spectra.samples
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-4)
    ranked = [[row[rank] for rank in ("predicted", "second", "third")] for row in rows]
    assert ranked == np.array(CLASSES)[np.argsort(-chances, axis=1)].tolist()
    scores = measure(np.log(chances), np.arange(900) % 3)
    assert 0.8 < scores["accuracy"] < 0.99
    assert scores["calibration_error"] < 0.05


def test_measures():
    chances = np.array([[0.85, 0.1, 0.04, 0.01]] * 4)
    scores = measure(np.log(chances), np.array([0, 0, 2, 3]))
    assert (scores["accuracy"], scores["top_three"]) == (0.5, 0.75)
    assert scores["calibration_error"] == pytest.approx(0.35)


def test_status_marks_unusual_totals_and_a_class_is_still_given(tmp_path, model):
    counts = np.random.default_rng(3).multinomial([0, 29, 30, 5000], SHARES[1])
    rows = predict(tmp_path, model, Spectra([*"abcd"], [""] * 4, counts).text())
    assert [row["status"] for row in rows] == [
        *["too_few_mutations"] * 2,
        "ok",
        "too_many_mutations",
    ]
    assert all(row["predicted"] in CLASSES for row in rows)
    assert [float(rows[0][name]) for name in CLASSES] == pytest.approx([1 / 3] * 3, abs=1e-5)


def test_columns_are_matched_by_name(tmp_path, model):
    text = drawn(6, 4).text()
    turned = "".join(";".join(line.split("\t")[::-1]) + "\r\n\r\n" for line in text.splitlines())
    clean = predict(tmp_path, model, text)
    assert len(clean) == 6
    assert predict(tmp_path, model, "My spectra\n" + turned.lower()) == clean


def test_substitutions_alone(tmp_path, model, capsys):
    spectra = drawn(40, 5)
    spectra = spectra._replace(classes=["high" if each % 2 else "low" for each in range(40)])
    spectra.counts[1::2, 40] += 50
    narrow = spectra._replace(counts=spectra.counts[:, :96]).text()
    assert predict(tmp_path, model, narrow) is None
    assert "--no-indels" in capsys.readouterr().err
    (tmp_path / "all.tsv").write_text(spectra.text())
    assert tumor("train-spectra", "--no-indels", "-o", tmp_path / "m", tmp_path / "all.tsv") == 0
    rows = predict(tmp_path, tmp_path / "m", narrow)
    assert [row["predicted"] for row in rows] == spectra.classes
    assert predict(tmp_path, tmp_path / "m", spectra.text()) == rows


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t0\t", "\t0.25\t", "not a count"),
        ("\t0\t", "\t-1\t", "not a count"),
        ("\t0\t", "\t\t", "not a count"),
        ("0001", "0000", "lists 0000 twice"),
        ("skin", "", "line 3: class is ''"),
        ("skin", "liver", "under 5 samples of liver"),
        ("skin", "status", "would clash"),
        ("class", "kind", "has no column class"),
        ("DEL:T:1:2", "other", "has no column DEL:T:1:2"),
    ],
)
def test_bad_tables_are_refused(tmp_path, capsys, old, new, message):
    (tmp_path / "bad.tsv").write_text(drawn(30, 6).text().replace(old, new, 1))
    assert tumor("train-spectra", "-o", tmp_path / "model", tmp_path / "bad.tsv") == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["bad.tsv"]
