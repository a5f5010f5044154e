"""A run's figures, and the JSON file that holds them (see docs/report.md)."""

import json
import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from bcaller import __version__
from bcaller.errors import InputError

FORMAT, VERSION = "bcaller-report", 1

Part = dict[str, Any]  # plain JSON values


def counted_depth(depth: Part, total: int, bases: int) -> Part:
    """The part `depth`, with a mean that was counted over so many bases and not estimated."""
    return depth | {"mean_depth": round(total / max(bases, 1), 3), "sum": total, "bases": bases}


def _joined_depth(one: Part, other: Part) -> Part:
    if "bases" in one and "bases" in other:
        return counted_depth(one, one["sum"] + other["sum"], one["bases"] + other["bases"])
    return one if "bases" in one else other


@dataclass
class Figures:
    """Parts by name, of each sample and of the whole run. A step that did not run has none."""

    samples: dict[str, Part] = field(default_factory=dict)
    run: Part = field(default_factory=dict)

    def add(self, sample: str | None, name: str, part: Any, source: object) -> None:
        """Shards' reads and depths add up, in place of the profile's. Other parts come once."""
        parts = self.run if sample is None else self.samples.setdefault(sample, {})
        if name == "reads" and name in parts:
            total: Counter[str] = Counter(parts[name])
            total.update(part)
            part = dict(total)
        elif (
            name == "depth" and name in parts and part["read_length"] == parts[name]["read_length"]
        ):
            part = _joined_depth(parts[name], part)
        elif name in parts:
            raise InputError(
                source,
                f"gives the {name.replace('_', ' ')} of {sample or 'the run'} a second time",
                "give one file of each kind for a sample",
            )
        parts[name] = part

    def each(self, name: str) -> dict[str, Any]:
        """This part, by sample."""
        return {sample: parts[name] for sample, parts in self.samples.items() if name in parts}

    def text(self) -> str:
        content = {"samples": self.samples, "run": self.run}
        head = {"format": FORMAT, "version": VERSION, "bcaller": __version__}
        return json.dumps(head | {"checksum": _checksum(content)} | content, allow_nan=False) + "\n"

    def add_stored(self, stored: Part, source: object) -> None:
        if stored["version"] > VERSION:
            raise InputError(source, "was written by a newer BCaller", "upgrade BCaller")
        if stored["checksum"] != _checksum({key: stored[key] for key in ("samples", "run")}):
            raise InputError(source, "has changed since it was written", "make it again")
        for sample, parts in (*stored["samples"].items(), (None, stored["run"])):
            for name, part in parts.items():
                self.add(sample, name, part, source)


def _checksum(content: Part) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())
