"""Write a bgzipped VCF and its index."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pysam

from bcaller import __version__
from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import Inputs, remove_outdated, staged, writing

TABIX_LIMIT = 1 << 29  # a .tbi index cannot address positions past this


def check_sample_name(name: str, source: object) -> str:
    """A sample's name is any text that fits in one column of the header line."""
    if not name or not name.isprintable():
        raise InputError(
            source, f"sample name {name!r} is empty or has control characters", "choose another"
        )
    return name


def header_text(reference: Reference, definitions: Sequence[str], samples: Sequence[str]) -> str:
    """A whole header. `definitions` are its INFO, FILTER, FORMAT and other lines, without `##`."""
    for name in reference.names:
        if "," in name or name.count("<") != name.count(">"):  # these would end its header field
            raise InputError(
                reference.path, f"contig {name} cannot be named in a VCF header", "rename it"
            )
    lines = [
        "fileformat=VCFv4.3",
        f"source=bcaller {__version__}",
        *(
            f"contig=<ID={name},length={length}>"
            for name, length in zip(reference.names, reference.lengths, strict=True)
        ),
        'FILTER=<ID=PASS,Description="All filters passed">',
        *definitions,
    ]
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
    columns += ["FORMAT", *samples] if samples else []
    return "".join(f"##{line}\n" for line in lines) + "\t".join(columns) + "\n"


@contextmanager
def vcf_writer(
    path: Path, reference: Reference, header: str, inputs: Inputs = ()
) -> Iterator[Callable[[bytes], object]]:
    """Yield a function that takes sorted record lines, already through `bgzf.compress`."""
    if path.suffix not in (".gz", ".bgz"):
        raise InputError(path, "would be a compressed VCF", "end its name with .vcf.gz")
    inputs = [reference.path, *inputs]
    needs_csi = max(reference.lengths, default=0) >= TABIX_LIMIT
    index, other_index = (
        Path(f"{path}.{kind}") for kind in ("tbi", "csi")[:: -1 if needs_csi else 1]
    )
    with staged(index, inputs) as partial_index, staged(path, inputs) as partial:
        with partial.open("wb") as handle:
            handle.write(bgzf.compress(header.encode()))
            yield writing(path)(handle.write)
            handle.write(bgzf.END_OF_FILE)
        try:
            pysam.tabix_index(
                str(partial), preset="vcf", index=str(partial_index), csi=needs_csi, force=True
            )
        except OSError as error:
            raise InputError(
                path, "could not be indexed", "check the disk's space, and the input's positions"
            ) from error
        remove_outdated(other_index)
