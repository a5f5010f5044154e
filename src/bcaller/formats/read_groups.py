"""Which of a file's read groups are one sample's."""

from collections.abc import Sequence

from bcaller.errors import InputError
from bcaller.formats.reference import examples
from bcaller.formats.remote import Location
from bcaller.formats.vcf_output import check_sample_name

ReadGroups = Sequence[dict[str, str]]  # a header's @RG lines


def sample_names(groups: ReadGroups) -> list[str]:
    return list(dict.fromkeys(group["SM"] for group in groups if group.get("SM")))


def choose_sample(groups: ReadGroups, wanted: str | None, path: Location) -> str:
    """The sample's name: `wanted`, or the file's only SM, or else the file's own name."""
    names = sample_names(groups)
    if len(names) > 1 and wanted not in names:
        raise InputError(
            path, f"holds {len(names)} samples ({examples(names)})", "choose one with --sample"
        )
    return check_sample_name(wanted or (names[0] if names else path.stem), path)


def groups_of(groups: ReadGroups, sample: str) -> list[dict[str, str]]:
    """In a file of one sample, every group is its, whatever name it is given."""
    several = len(sample_names(groups)) > 1
    return [group for group in groups if not several or group.get("SM") == sample]
