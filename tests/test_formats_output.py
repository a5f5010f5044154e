"""A run replaces all of an earlier run's outputs, or none."""

import errno
from pathlib import Path

import pytest

from bcaller.errors import InputError
from bcaller.formats.io.output import remove_outdated, staged
from bcaller.stopping import scratch_folder

EARLIER = {"a": "old a", "b": "old b", "stale": "old"}


@pytest.fixture(autouse=True)
def _after_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in EARLIER.items():
        Path(name).write_text(text)


def contents():
    return {path.name: path.read_text() for path in Path().iterdir()}


def rerun(at_the_end=lambda: None):
    with staged(Path("a")) as outer:
        for name in "bc":
            with staged(Path(name)) as inner:
                inner.write_text(name)
                remove_outdated(Path("stale"))
        outer.write_text("a")
        at_the_end()


def test_success_replaces_all():
    rerun()
    assert contents() == {"a": "a", "b": "b", "c": "c"}


def test_a_late_failure_replaces_none():
    with pytest.raises(ZeroDivisionError):
        rerun(lambda: 1 / 0)
    assert contents() == EARLIER


@pytest.mark.parametrize("failing", range(6))
def test_a_failed_rename_is_undone(failing, monkeypatch):
    replace, count = Path.replace, iter(range(100))

    def unreliable(path, target):
        if next(count) == failing:
            raise OSError(errno.EIO, "")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises((InputError, OSError)):
        rerun()
    assert contents() == EARLIER


def test_a_name_serves_one_output():
    with pytest.raises(InputError, match="two outputs"), staged(Path("a")), staged(Path("./a")):
        pass
    assert contents() == EARLIER


def test_a_scratch_file_appears_at_once():
    with staged(Path("a")) as partial, scratch_folder(Path()) as folder:
        with staged(folder / "step") as step:
            step.write_text("a")
        partial.write_text((folder / "step").read_text())
    assert contents() == EARLIER | {"a": "a"}
