"""`bcaller genes`, on simulated genes."""

import json
from pathlib import Path

import numpy as np
import pytest
from gene_tables import coverage, read_table, simulate, write_table

from bcaller.cli.main import main

EXAMPLE = str(Path(__file__).parents[1] / "examples" / "student_t.py")
QUICK = ("--model", "gamma-poisson", "--total_iterations", 5)


def genes(folder, *words):
    return main(["genes", "-o", f"{folder}/out", *map(str, words)])


def tables(folder, model="gamma-poisson", count=400):
    truth, response, features = simulate(model, count)
    return truth, write_table(folder / "y.tsv", response), write_table(folder / "x.tsv", features)


def estimates(folder):
    return read_table(folder / "out.per_gene_estimates.tsv")


@pytest.mark.parametrize(
    "model", ["gamma-poisson", "beta-poisson", "normal", "logit-normal", EXAMPLE]
)
def test_intervals_cover_and_the_signal_is_found(tmp_path, model):
    truth, *paths = tables(tmp_path, model, 8000)
    assert genes(tmp_path, "--model", model, "--n_integration_pts", 301, "--lr", 0.2, *paths) == 0
    assert 0.935 < coverage(truth, estimates(tmp_path)) < 0.965
    importance = read_table(tmp_path / "out.feature_importance.tsv")
    assert list(importance["feature"]) == ["noise", "signal", "group"]
    gains = importance["param1_gain" if model.endswith("poisson") else "param0_gain"]
    assert gains[1] > gains[2] > gains[0]
    for name in ("training", "shrinkage", "importance"):
        assert (tmp_path / f"out.{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_probability_of_an_effect_is_calibrated(tmp_path):
    truth, *paths = tables(tmp_path, "spike-and-slab", 8000)
    assert genes(tmp_path, "--model", "spike-and-slab", *paths) == 0
    stated = estimates(tmp_path)["prob_effect"]
    for low, high in [(0, 0.1), (0.1, 0.4), (0.4, 0.9), (0.9, 1)]:
        chosen = (low < stated) & (stated <= high)
        assert np.mean(truth[chosen] != 0) == pytest.approx(stated[chosen].mean(), abs=0.07)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    assert genes(folder, *QUICK, *tables(folder)[1:]) == 0
    return folder


def same_files(folder, clean, *names):
    return all((folder / name).read_bytes() == (clean / name).read_bytes() for name in names)


def test_the_order_of_rows_changes_nothing_and_the_seed_does(tmp_path, clean):
    rng, (_, response, features) = np.random.default_rng(1), simulate("gamma-poisson", 400)
    paths = [
        write_table(tmp_path / name, columns, rng.permutation(400))
        for name, columns in (("y.tsv", response), ("x.tsv", features))
    ]
    assert genes(tmp_path, *QUICK, *paths) == 0
    assert same_files(tmp_path, clean, *(path.name for path in clean.glob("out.*")))
    assert genes(tmp_path, *QUICK, "--seed", 1, *paths) == 0
    assert not same_files(tmp_path, clean, "out.per_gene_estimates.tsv")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeffMy genes\n\n" + text.replace("\t", ",").replace("\n", "\r\n") + ",,,\n",
        lambda text: text.replace("\t", ";").replace(".", ","),
        lambda text: text.replace("ensg", "#ENSG").replace("obs", "Obs").replace("\t\t", "\tNA\t"),
        lambda text: text.replace("\t", " \t ").replace("kinase", "Kinase", 9).replace("chr2", "2"),
    ],
)
def test_tables_as_people_save_them(tmp_path, clean, save):
    for name in ("y.tsv", "x.tsv"):
        (tmp_path / name).write_text(save((clean / name).read_text()))
    assert genes(tmp_path, *QUICK, tmp_path / "y.tsv", tmp_path / "x.tsv") == 0
    assert same_files(tmp_path, clean, "out.per_gene_estimates.tsv")


def test_a_saved_model_scores_other_genes(tmp_path, clean):
    _, response, features = simulate("gamma-poisson", 400)
    some = np.flatnonzero(features["group"] != "channel")  # so that its categories are others
    paths = [write_table(tmp_path / "y", response, some)]
    paths += [write_table(tmp_path / "x", dict(reversed(features.items())), some)]
    assert genes(tmp_path, "--trained", clean / "out.model.json", *paths) == 0
    assert list(estimates(tmp_path)["post_mean"]) == list(estimates(clean)["post_mean"][some])
    assert genes(tmp_path, "--trained", clean / "out.model.json", paths[1]) == 0
    assert list(estimates(tmp_path)["post_mean"]) == list(estimates(clean)["prior_mean"][some])


def test_a_model_that_cannot_be_used_is_refused(tmp_path, clean, capsys):
    stored = json.loads((clean / "out.model.json").read_text())
    stored["model"]["start"][0] += 1
    (tmp_path / "changed.json").write_text(json.dumps(stored))
    (tmp_path / "x").write_text("ensg\tnoise\nG1\t0\n")
    for model, message in [
        (clean / "out.model.json", "lacks features that the model uses: "),
        (tmp_path / "changed.json", "has been changed"),
        (clean / "x.tsv", "is not a whole model file"),
    ]:
        assert genes(tmp_path, "--trained", model, tmp_path / "x") == 1
        assert message in capsys.readouterr().err


def test_genes_left_out_are_reported(tmp_path, capsys):
    _, response, features = simulate("gamma-poisson", 400)
    response["obs"] = ["NA" if number == 9 else each for number, each in enumerate(response["obs"])]
    paths = (
        write_table(tmp_path / "y", response, slice(1, None)),
        write_table(tmp_path / "x", features, slice(-2)),
    )
    assert genes(tmp_path, *QUICK, *paths) == 0
    assert dict(zip(*read_table(tmp_path / "out.left_out.tsv").values(), strict=True)) == {
        "G000000": "only in x",
        "G000009": "missing values in y",
        "G000398": "only in y",
        "G000399": "only in y",
    }
    assert "left out 2 genes, only in" in capsys.readouterr().err
    assert len(estimates(tmp_path)["ensg"]) == 396


def test_posteriors_pressed_against_a_bound_are_marked(tmp_path, clean, capsys):
    assert genes(tmp_path, *QUICK, "--integration_ub", 2, clean / "y.tsv", clean / "x.tsv") == 0
    assert "pressed against the upper bound 2; widen" in capsys.readouterr().err
    free, marked = estimates(clean), estimates(tmp_path)["at_bound"] == 1
    assert marked[free["post_lower_95"] > 2].all()
    assert not marked[free["post_upper_95"] < 1.8].any()


@pytest.mark.parametrize(
    ("name", "column", "value", "message"),
    [
        ("y", "ensg", "G000001", "y, line 7: G000001 repeats line 3"),
        ("x", "ensg", "g000001", "x, line 7: g000001 repeats line 3"),
        ("x", "ensg", "", "line 7: has no ensg"),
        ("y", "obs", "few", "y, line 7: obs is 'few', not a number"),
        ("y", "exp", "-1", "exp is '-1', not nonnegative"),
        ("y", "exp", "0", "expects none"),
        ("x", "noise", "1,5", "x, line 7: noise is '1,5', not a number"),
    ],
)
def test_a_bad_cell_gets_one_line_and_no_output(tmp_path, capsys, name, column, value, message):
    both = dict(zip("yx", simulate("gamma-poisson", 400)[1:], strict=True))
    both[name][column] = [
        value if row == 5 else each for row, each in enumerate(both[name][column])
    ]
    assert genes(tmp_path, *QUICK, *(write_table(tmp_path / key, both[key]) for key in "yx")) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x", "y"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("stats.t.", "stats.tt.", "line 12: AttributeError"), ("bounds =", "x =", "define bounds")],
)
def test_a_fault_in_a_model_file_is_named(tmp_path, capsys, old, new, message):
    (tmp_path / "own.py").write_text(Path(EXAMPLE).read_text().replace(old, new))
    assert genes(tmp_path, "--model", tmp_path / "own.py", *tables(tmp_path, "normal")[1:]) == 1
    assert message in capsys.readouterr().err


def test_the_original_s_posteriors(shared, tmp_path):
    folder = shared / "data" / "genes" / "original-run"
    options = ["--model", "beta-poisson", "--integration_lb", 0.001, "--integration_ub", 0.999]
    paths = folder / "response.tsv", folder / "prior_params.tsv"
    assert genes(tmp_path, *options, "--given_priors", *paths) == 0
    theirs = read_table(folder / "per_gene_estimates.tsv")
    expected = theirs["post_mean"][np.argsort(theirs["hgnc"])]
    np.testing.assert_allclose(estimates(tmp_path)["post_mean"], expected, atol=1e-4)
