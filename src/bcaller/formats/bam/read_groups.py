"""Which of a file's read groups are one sample's."""

import functools
import logging
from collections.abc import Sequence

from bcaller.errors import InputError
from bcaller.formats.genome.reference import examples
from bcaller.formats.io.remote import Location
from bcaller.formats.vcf.writer import check_sample_name

ReadGroups = Sequence[dict[str, str]]  # a header's @RG lines

log = logging.getLogger(__name__)


def sample_names(groups: ReadGroups) -> list[str]:
    return list(dict.fromkeys(group["SM"] for group in groups if group.get("SM")))


def choose_sample(groups: ReadGroups, wanted: str | None, path: Location) -> str:
    """The sample's name: `wanted`, or the file's only SM, or else the file's own name."""
    names = sample_names(groups)
    if len(names) > 1 and wanted not in names:
        raise InputError(
            path, f"holds {len(names)} samples ({examples(names)})", "choose one with --sample"
        )
    if wanted and names and wanted not in names:
        _warn_of_renaming(str(path), names[0], wanted)
    return check_sample_name(wanted or (names[0] if names else path.stem), path)


@functools.cache  # each step of a run chooses the sample anew
def _warn_of_renaming(path: str, own: str, given: str) -> None:
    log.warning("%s: its reads are of sample %s, but are named %s here", path, own, given)


def groups_of(groups: ReadGroups, sample: str) -> list[dict[str, str]]:
    """In a file of one sample, every group is its, whatever name it is given."""
    several = len(sample_names(groups)) > 1
    return [group for group in groups if not several or group.get("SM") == sample]
