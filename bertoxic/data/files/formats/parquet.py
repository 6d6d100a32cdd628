"""Parquet, through pyarrow."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, Row


def parquet_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        features: dict[str, Any] = {}
        with suppress(KeyError, TypeError, ValueError):
            features = json.loads(table.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        records = (record for batch in table.iter_batches(256) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            yield Row(f"row {number}", _named(record, features))
    except pyarrow.ArrowException as error:
        raise FileFault(f"is not a Parquet file that can be read ({error}). Export it again.") from None


def _named(value: Any, feature: Any) -> Any:
    """Hugging Face stores classes and tags as numbers, in any order, and their names beside the table."""
    feature = feature[0] if isinstance(feature, list) and feature else feature
    if not isinstance(feature, dict) or feature.get("_type") == "Value":
        return value
    feature = feature.get("feature", feature)
    if isinstance(value, list):
        return [_named(item, feature) for item in value]
    if isinstance(value, dict):
        return {name: _named(item, feature.get(name)) for name, item in value.items()}
    if isinstance(value, int) and isinstance(names := feature.get("names"), list) and value < len(names):
        # It writes -1 where there is no label.
        return names[value] if value >= 0 else None
    return value
