"""Each read's class as Parquet, and the totals of each class."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bcaller.errors import InputError
from bcaller.formats.io.output import Inputs, staged_together
from bcaller.formats.tables.frames import table_text

PLACES = 6  # of a probability; totals are sums of whole numbers, so no split changes them
_PROBABILITY = "p_"
_FORMAT = {b"format": b"bcaller tumor classify", b"version": b"1"}
_ROWS_A_GROUP = 1 << 18


def schema(classes: Sequence[str], sample: str, model: str) -> pa.Schema:
    """`model` is anything that tells one model from another."""
    label = pa.dictionary(pa.int32(), pa.string())
    fields = {
        "name": pa.large_string(),
        "contig": label,
        "position": pa.int32(),
        "flag": pa.uint16(),
    }
    fields |= {"differences": pa.uint8(), "predicted": label}
    fields |= {f"{_PROBABILITY}{name}": pa.float32() for name in classes}
    return pa.schema(fields, _FORMAT | {b"sample": sample.encode(), b"model": model.encode()})


@contextmanager
def results_writer(
    prefix: Path, layout: pa.Schema, inputs: Inputs
) -> Iterator[Callable[[pa.RecordBatch], None]]:
    columns = [name for name in layout.names if name.startswith(_PROBABILITY)]
    classes = [name.removeprefix(_PROBABILITY) for name in columns]
    counts, sums = dict.fromkeys(classes, 0), np.zeros((2, len(classes)), np.int64)
    waiting: list[pa.RecordBatch] = []

    def write(batch: pa.RecordBatch) -> None:
        for each in batch["predicted"].value_counts().to_pylist():
            counts[each["values"]] += each["counts"]
        differing = batch["differences"].to_numpy() > 0
        for at, name in enumerate(columns):
            units = np.rint(batch[name].to_numpy().astype(np.float64) * 10**PLACES).astype(np.int64)
            sums[:, at] += units.sum(), units[differing].sum()
        waiting.append(batch)
        if sum(map(len, waiting)) >= _ROWS_A_GROUP:
            flush()

    def flush() -> None:
        parquet.write_table(pa.Table.from_batches(waiting, layout))
        waiting.clear()

    with staged_together(prefix, inputs) as output:
        table, repeated = (
            output(".classes.tsv"),
            [name for name in layout.names if name not in ("name", "position")],
        )
        with (
            output(".reads.parquet").open("wb") as file,
            pq.ParquetWriter(file, layout, use_dictionary=repeated) as parquet,
        ):
            yield write
            flush()
        reads = np.array(list(counts.values()))
        totals = {
            "class": classes,
            "reads": reads,
            "share": reads / max(reads.sum(), 1),
            "summed_probability": [f"{each / 10**PLACES:.{PLACES}f}" for each in sums[0]],
            "summed_where_different": [f"{each / 10**PLACES:.{PLACES}f}" for each in sums[1]],
        }
        table.write_text(table_text(totals), "utf-8")


def merge_results(parts: Sequence[Path], prefix: Path) -> None:
    remedy = "give the .reads.parquet files of one sample and model, once each"
    if len({part.resolve() for part in parts}) < len(parts):
        raise InputError(parts[0], "a part is given twice", remedy)
    path = parts[0]
    try:
        layout = pq.read_schema(path)
        with results_writer(prefix, layout, parts) as write:
            for path in parts:
                with pq.ParquetFile(path) as part:
                    ours = _FORMAT.items() <= (layout.metadata or {}).items()
                    if not (ours and part.schema_arrow.equals(layout, check_metadata=True)):
                        raise InputError(
                            path, f"is not of the same `classify` as {parts[0]}", remedy
                        )
                    for batch in part.iter_batches():
                        write(batch)
    except pa.ArrowException as error:
        raise InputError(path, "is not readable Parquet", remedy) from error
