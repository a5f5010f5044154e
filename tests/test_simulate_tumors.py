"""Simulated patients and spikes have the spectra that were asked for."""

import numpy as np
import pytest

from bcaller.cli.main import main
from bcaller.formats.genome.channels import CHANNELS
from bcaller.formats.genome.reference import Reference
from bcaller.formats.tables.spectra import Spectra
from bcaller.simulate.options import SimulationOptions
from bcaller.simulate.tumor_classes import tumor_classes
from bcaller.tumor.spectra.count import count_spectra

SMALL = ["--contigs", 2, "--length", 60_000, "--panel-size", 2, "--depth", 0]


def simulate(folder, *words):
    return main(["simulate", *map(str, ["-o", folder, *SMALL, *words])])


def counted(folder, pattern):
    return count_spectra(sorted(folder.glob(pattern)), Reference(folder / "reference.fa"))


def cosine(one, other):
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


def test_patients_and_spikes_follow_their_classes(tmp_path):
    spikes = ["--samples", 2, "--spikes", 300, "--spike-class", "UV", "--spike-class", "apobec"]
    assert simulate(tmp_path, "--patients", 40, "--mutations", 50, *spikes) == 0
    classes, patients = tumor_classes(SimulationOptions()), counted(tmp_path, "*.maf.gz")
    assert sorted(patients.classes) == sorted([*classes] * 40)
    assert patients.counts.sum(axis=1).mean() == pytest.approx(50, rel=0.12)
    for name, shares in classes.items():
        assert cosine(patients.counts[np.array(patients.classes) == name].sum(0), shares) > 0.95
    donors = counted(tmp_path, "*.spikes.vcf.gz").counts
    assert donors.sum(axis=1).tolist() == [300, 300]
    assert min(cosine(donors[0], classes["uv"]), cosine(donors[1], classes["apobec"])) > 0.95


def test_classes_from_a_table(tmp_path):
    chosen = [["G[T>A]C", "DEL:MH:3:1"], ["INS:repeats:2:5+"]]
    counts = np.array([np.isin(CHANNELS, names) * 7 for names in chosen])
    (tmp_path / "own.tsv").write_text(Spectra(["a", "b"], ["../odd one", "b"], counts).text())
    for name in ("first", "again"):
        assert simulate(tmp_path / name, "--patients", 3, "--spectra", tmp_path / "own.tsv") == 0
    patients = counted(tmp_path / "first", "*.maf.gz")
    assert patients.classes == ["_odd_one"] * 3 + ["b"] * 3
    assert ((patients.counts > 0) == np.repeat(counts > 0, 3, axis=0)).all()
    assert (tmp_path / "first/b.maf.gz").read_bytes() == (tmp_path / "again/b.maf.gz").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--spikes", 1, "--spike-class", "skin"], "give ageing, apobec"),
        (["--spike-class", "uv"], "needs --spikes"),
        (["--mutations", 5], "needs --patients"),
        (["--patients", 10_000, "--mutations", 10_000], "mutations a class"),
    ],
)
def test_refusals(tmp_path, capsys, words, message):
    assert simulate(tmp_path, *words)
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
