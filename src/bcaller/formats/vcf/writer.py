"""Write a VCF's header, and the file: bgzipped or BCF with an index, or plain."""

import os
import re
import shlex
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pysam

from bcaller import __version__
from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import (
    STANDARD_OUTPUT,
    Inputs,
    remove_outdated,
    staged,
    standard_output,
    writing,
)
from bcaller.formats.io.remote import INDEX_MARK, Url, is_url

Write = Callable[[bytes], object]

TABIX_LIMIT = 1 << 29  # a .tbi index cannot address positions past this
_GZIP_WINDOW = 16 + zlib.MAX_WBITS  # how zlib is told to expect a gzip header
_BCFTOOLS_VIEW = "import sys, pysam.bcftools as b; b.view(*sys.argv[1:], catch_stdout=False)"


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


def provenance(
    reference: Reference, command: Sequence[str], prior: tuple[object, str] | None
) -> list[str]:
    """Header lines, without `##`. `prior` is a path or URL, and an identity."""
    lines = [f"reference={reference.path.resolve().as_uri()}"]
    if command:
        words = (_shell_word(_without_secrets(word)) for word in command)
        lines.append(f"bcaller_command={' '.join(words)}")
    if prior:
        place, identity = prior
        file = _quoted(_without_secrets(str(place)))
        lines.append(f"bcaller_prior=<File={file},Identity={_header_value(identity)}>")
    return lines


def sample_line(name: str, sex: str | None, ploidy: int) -> str:
    """A header line, without `##`."""
    return (
        f"SAMPLE=<ID={_header_value(name)},Sex={_header_value(sex or 'unknown')},Ploidy={ploidy}>"
    )


def _without_secrets(word: str) -> str:
    """VCFs are passed around, so a URL loses its user, password and query."""
    if INDEX_MARK in word:
        return INDEX_MARK.join(map(_without_secrets, word.split(INDEX_MARK)))
    for start in range(word.rfind("://")):  # an option's name may come first
        if is_url(word[start:]):
            try:
                return f"{word[:start]}{Url(word[start:])}"
            except ValueError:  # its secrets cannot be told from the rest
                return word[: word.index("://", start)] + "://"
    return word


def _escaped(text: str, quote: str) -> str:
    """Quotes and backslashes get a backslash, and what cannot be printed is spelled in hex."""
    return "".join(
        letter
        if letter.isprintable()
        else "".join(f"\\x{byte:02x}" for byte in os.fsencode(letter))
        for letter in text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
    )


def _shell_word(word: str) -> str:
    return shlex.quote(word) if word.isprintable() else "$'" + _escaped(word, "'") + "'"


def _quoted(text: str) -> str:
    # htslib drops a last space, even inside quotes.
    return '"' + re.sub(r" $", r"\\x20", _escaped(text, '"')) + '"'


def _header_value(text: str) -> str:
    return text if re.fullmatch(r"[\w.+-]+", text) else _quoted(text)


@contextmanager
def vcf_writer(
    path: Path, reference: Reference, header: str, inputs: Inputs = ()
) -> Iterator[Write]:
    """Yield a function that takes sorted record lines, already through `bgzf.compress`.

    The name chooses the format: .vcf.gz, .bcf, .vcf, or `-` for plain text on standard output.
    """
    inputs = [reference.path, *inputs]
    suffix = path.suffix.lower()
    output: AbstractContextManager[Write]
    if path == STANDARD_OUTPUT:
        output = _inflating(standard_output())
    elif suffix == ".vcf":
        output = _inflating(_file(path, inputs))
    elif suffix == ".bcf":
        output = _indexed(path, inputs, _bcf_encoder, needs_csi=True)
    elif suffix in (".gz", ".bgz"):
        needs_csi = max(reference.lengths, default=0) >= TABIX_LIMIT
        output = _indexed(path, inputs, _opened, needs_csi=needs_csi)
    else:
        raise InputError(
            path,
            "is not named as a VCF",
            "end its name with .vcf.gz, .bcf or .vcf, or give - for standard output",
        )
    with output as write:
        # The header waits for the first records, so that a run refused before then prints nothing.
        waiting = [bgzf.compress(header.encode())]

        def write_after_header(blocks: bytes) -> None:
            if waiting:
                write(waiting.pop())
            write(blocks)

        yield write_after_header
        write_after_header(bgzf.END_OF_FILE)


@contextmanager
def _file(path: Path, inputs: Inputs) -> Iterator[Write]:
    with staged(path, inputs) as partial, _opened(path, partial) as write:
        yield write


@contextmanager
def _opened(path: Path, partial: Path) -> Iterator[Write]:
    with partial.open("wb") as handle:
        yield writing(path)(handle.write)


@contextmanager
def _inflating(output: AbstractContextManager[Write]) -> Iterator[Write]:
    """Takes BGZF in pieces, which may end inside a block."""
    pending = bytearray()

    def inflate(piece: bytes) -> None:
        pending.extend(piece)
        while len(pending) >= bgzf.HEADER_SIZE:
            size = int.from_bytes(pending[bgzf.HEADER_SIZE - 2 : bgzf.HEADER_SIZE], "little") + 1
            if len(pending) < size:
                break
            write(zlib.decompress(pending[:size], _GZIP_WINDOW))
            del pending[:size]

    with output as write:
        yield inflate


@contextmanager
def _bcf_encoder(path: Path, partial: Path) -> Iterator[Write]:
    """bcftools runs as a child, since in this process it would keep signals waiting.

    It opens no output by name and ends with its input, so a stopped run leaves nothing behind.
    """
    command = [sys.executable, "-P", "-c", _BCFTOOLS_VIEW, "--no-version", "-Ob", "-"]
    failure = InputError(
        path,
        "could not be written as BCF",
        "check the disk's space, and that the input's header defines every contig and field",
    )
    with partial.open("wb") as handle:
        view = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=handle, stderr=subprocess.DEVNULL
        )

    def write(blocks: bytes) -> None:
        assert view.stdin
        try:
            view.stdin.write(blocks)
        except BrokenPipeError as error:
            raise failure from error

    try:
        yield write
    finally:
        view.communicate()
    if view.returncode:
        raise failure


@contextmanager
def _indexed(
    path: Path,
    inputs: Inputs,
    encoder: Callable[[Path, Path], AbstractContextManager[Write]],
    *,
    needs_csi: bool,
) -> Iterator[Write]:
    index, other_index = (
        Path(f"{path}.{kind}") for kind in ("tbi", "csi")[:: -1 if needs_csi else 1]
    )
    with staged(index, inputs) as partial_index, staged(path, inputs) as partial:
        with encoder(path, partial) as write:
            yield write
        try:
            pysam.tabix_index(  # it tells a BCF by its content
                str(partial), preset="vcf", index=str(partial_index), csi=needs_csi, force=True
            )
        except OSError as error:
            raise InputError(
                path, "could not be indexed", "check the disk's space, and the input's positions"
            ) from error
        remove_outdated(other_index)
