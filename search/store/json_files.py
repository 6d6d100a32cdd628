"""A search's records as JSON files, each with the version of its format."""

import json
from typing import Any, TypeVar

from pydantic import TypeAdapter

from bertoxic.core.errors import BertoxicError
from bertoxic.upgrades import stamped, upgraded
from search.store.storage import Storage

T = TypeVar("T")


def write_stored(file: Storage, value: Any) -> None:
    content = TypeAdapter(type(value)).dump_python(value)
    file.write(json.dumps(stamped(_format_name(type(value)), content)).encode())


def read_stored(file: Storage, kind: type[T]) -> T:
    try:
        return TypeAdapter(kind).validate_python(
            upgraded(_format_name(kind), json.loads(file.read()), file.uri)
        )
    except (ValueError, KeyError, TypeError) as error:
        raise BertoxicError(f"{file.uri} is damaged: {str(error).splitlines()[0]}") from None


def _format_name(kind: type) -> str:
    return {"SearchRecord": "search", "Inputs": "inputs", "Run": "run"}.get(kind.__name__, kind.__name__)
