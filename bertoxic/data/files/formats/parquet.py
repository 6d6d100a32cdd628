"""Parquet, through pyarrow."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, Row


def parquet_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        tag_names = _tag_names(table.schema_arrow.metadata or {})
        records = (record for batch in table.iter_batches(256) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            for column, names in tag_names.items():
                if isinstance(record.get(column), list):
                    record[column] = [names.get(tag, tag) for tag in record[column]]
            yield Row(f"row {number}", record)
    except pyarrow.ArrowException as error:
        raise FileFault(f"is not a Parquet file that can be read ({error}). Export it again.") from None


def _tag_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Hugging Face stores tags as numbers, and their names beside the table. O is not always number 0."""
    found = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        for column, feature in json.loads(metadata[b"huggingface"])["info"]["features"].items():
            with suppress(KeyError, TypeError):
                item = feature[0] if isinstance(feature, list) else feature["feature"]
                found[column] = dict(enumerate(item["names"]))
    return found
