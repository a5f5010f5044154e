"""Read and check a samplesheet.

Paths stay as they were typed. Nextflow looks for the files, since a task in a container or on
another machine cannot see them.
"""

import difflib
import json
import logging
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from bcaller.errors import InputError
from bcaller.formats.io.output import staged
from bcaller.formats.io.remote import is_url
from bcaller.formats.tables.rows import read_rows
from bcaller.formats.vcf.writer import check_sample_name
from bcaller.pipeline.umi_column import Umi, read_umi

REQUIRED = ("sample", "reads")
COLUMNS = (*REQUIRED, "truth", "confident", "sex", "umi")
MAX_NAME_BYTES = 200  # leaves room for suffixes in a file name of 255

_NO_VALUE = ("", ".", "-", "na", "n/a", "#n/a", "none", "null")
# The run's own results lie beside the samples' folders.
_NOT_FOLDER_NAMES = (
    *(".", "..", "prior.h5", "cohort", "pipeline_info"),
    *("report.html", "report.json", "report.multiqc"),
)
_SEXES = {
    **dict.fromkeys(("female", "f", "xx"), "female"),
    **dict.fromkeys(("male", "m", "xy"), "male"),
    **dict.fromkeys(("unknown", "u"), None),
}
_NOT_ALIGNED = re.compile(r"\.(fastq|fq|sam)(\.gz)?$", re.IGNORECASE)
# A query string or user info; a pasted password may hold a slash. parameters.nf has the same rule.
_URL_WITH_SECRET = re.compile(r"://(.*\?|[^/]*@|[^/]*:(?!\d+/).*@)", re.DOTALL)
_OTHER_URL = re.compile(r"(?!file:)[\w+]+://")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    line: int
    id: str
    reads: str
    truth: str | None
    confident: str | None
    sex: str | None
    umi: Umi | None


def read_samplesheet(path: Path) -> list[Sample]:
    """The samples in the order given. Rows above the header and `#` rows are passed over."""
    rows = read_rows(path)
    headers = ((line, [cell.lstrip("# ").lower() for cell in cells]) for line, cells in rows)
    line, header = next((row for row in headers if set(REQUIRED) <= set(row[1])), (0, []))
    _check_header(path, line, header)
    samples: dict[str, Sample] = {}
    for line, cells in rows:
        if cells[0].startswith("#"):
            if sum(map(bool, cells)) > 1:
                log.warning("%s, line %d: skipped, since it starts with #", path, line)
            continue
        sample = _sample(path, line, header, cells)
        # Names become folders, and some file systems ignore case.
        earlier = samples.setdefault(sample.id.casefold(), sample)
        if earlier is not sample:
            raise InputError(
                f"{path}, line {line}",
                f"sample {sample.id} repeats {earlier.id} of line {earlier.line}",
                "rename one, or join a sample's files with `samtools merge`",
            )
    if not samples:
        raise InputError(path, "has no samples", "add a row for each below the header")
    return list(samples.values())


def _check_header(path: Path, line: int, header: list[str]) -> None:
    if not header:
        raise InputError(
            path, "has no header with the columns sample and reads", "start it with `sample,reads`"
        )
    source = f"{path}, line {line}"
    absent = [name for name in COLUMNS if name not in header]
    for name in filter(None, header):
        if name in COLUMNS:
            if header.count(name) > 1:
                raise InputError(source, f"column {name} appears twice", "remove one")
        elif meant := difflib.get_close_matches(name, absent, 1, 0.7):
            raise InputError(
                source, f"column {name} is unknown", f"name it {meant[0]}, or remove it"
            )
        else:
            log.warning("%s: ignored the column %s", path, name)


def _sample(path: Path, line: int, header: list[str], cells: list[str]) -> Sample:
    source = f"{path}, line {line}"
    if any(cells[len(header) :]):
        raise InputError(
            source, "has more cells than the header", "quote any value that holds the separator"
        )
    row = dict(zip(header, cells, strict=False))
    for column in COLUMNS:
        if _URL_WITH_SECRET.search(row.get(column, "")):
            raise InputError(
                source,
                f"{column} is a URL with a query string or user name, which Nextflow would log",
                "give credentials through the environment (docs/cloud.md)",
            )
    name = check_sample_name(row.get("sample", ""), source)
    if "/" in name or name.lower() in _NOT_FOLDER_NAMES or len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(
            source,
            f"sample name {name} cannot name its results folder",
            f"choose another, with no slash and at most {MAX_NAME_BYTES} bytes",
        )
    given = {column: value for column, value in row.items() if value.lower() not in _NO_VALUE}
    if "reads" not in given:
        raise InputError(source, f"sample {name} has no reads", "name its BAM or CRAM")
    if _NOT_ALIGNED.search(given["reads"]):
        raise InputError(
            source,
            f"{given['reads']} is not a BAM or CRAM",
            "give aligned reads, sorted by position",
        )
    if _OTHER_URL.match(given["reads"]) and not is_url(given["reads"]):
        raise InputError(
            source,
            f"{given['reads']} cannot be read by byte ranges",
            "give a path, or an s3://, gs:// or https:// URL",
        )
    if "confident" in given and "truth" not in given:
        raise InputError(source, "has confident regions but no truth", "give both, or neither")
    sex = given.get("sex", "unknown")
    if sex.lower() not in _SEXES:
        raise InputError(
            source, f"sex {sex} is not understood", "write female or male, or leave it empty"
        )
    files = given["reads"], given.get("truth"), given.get("confident")
    return Sample(line, name, *files, _SEXES[sex.lower()], read_umi(given.get("umi", "no"), source))


def write_samples(sheet: Path, output: Path) -> None:
    """Write the sheet's samples as a JSON list."""
    samples = [asdict(sample) for sample in read_samplesheet(sheet)]
    with staged(output, [sheet]) as partial:
        partial.write_text(json.dumps(samples, indent=2) + "\n")
