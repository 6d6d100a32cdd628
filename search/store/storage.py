"""A folder that the driver and all workers reach: local, shared, or `s3://`."""

import mmap
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from pyarrow import ArrowException
from pyarrow import fs as arrow

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from bertoxic.core.writing import DRAFT_SUFFIX, written_whole

# A password before the host or in an option, or Azure's signature.
_LOGIN = re.compile(r"://[^/:]*:.*@|[?&](.*@|sig=)")
LINK_SUFFIX = ".link"


class StorageError(BertoxicError):
    """No trial's fault, so it stops the search, which can be resumed."""


@dataclass(frozen=True)
class Storage:
    uri: str

    @classmethod
    def root(cls, given: str | None = None) -> Self:
        """The folder of all searches: the given one, BERTOXIC_STORAGE, or one in the home folder."""
        uri = given or os.environ.get("BERTOXIC_STORAGE") or str(home() / "searches")
        if "://" in uri and _LOGIN.search(uri):
            raise BertoxicError(
                f"{'The storage address' if given else 'BERTOXIC_STORAGE'} holds a login, which MLflow would "
                "show to every account. Take it out, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY on "
                "every machine."
            )
        return cls(uri.rstrip("/") if "://" in uri else str(Path(uri).expanduser().resolve()))

    def __truediv__(self, name: str) -> Self:
        base, mark, query = self.uri.partition("?") if "://" in self.uri else (self.uri, "", "")
        return type(self)(f"{base.rstrip('/')}/{name}{mark}{query}")

    def exists(self) -> bool:
        with self._access("read") as (system, path):
            return system.get_file_info(path).type != arrow.FileType.NotFound

    def names(self, recursive: bool = False) -> list[str]:
        """The files in this folder."""
        with self._access("read") as (system, path):
            found = system.get_file_info(arrow.FileSelector(path, allow_not_found=True, recursive=recursive))
            files = (entry.path for entry in found if entry.is_file and not entry.path.endswith(DRAFT_SUFFIX))
            return sorted(file[len(path) + 1 :] for file in files)

    def size(self) -> int:
        """The bytes of all the files in this folder."""
        with self._access("read") as (system, path):
            found = system.get_file_info(arrow.FileSelector(path, allow_not_found=True, recursive=True))
            sizes = {}
            for entry in (entry for entry in found if entry.is_file):
                with suppress(FileNotFoundError):  # A file with several links counts once.
                    sizes[entry.path if "://" in self.uri else Path(entry.path).stat().st_ino] = entry.size
            return sum(sizes.values())

    def read(self) -> bytes:
        # S3 is asked for a size and then for that many bytes, and the object can be replaced in between.
        while True:
            with self._access("read") as (system, path):
                with system.open_input_file(path) as file:
                    content = file.read()
                if system.type_name == "local" or system.get_file_info(path).size == len(content):
                    return content

    def write(self, content: bytes) -> None:
        with self._access("write") as (system, path):
            if system.type_name != "local":
                _put(system, path, content)
                return
        with self.writer() as file:
            file.write(content)

    @contextmanager
    def reader(self) -> Iterator[Any]:
        with self._access("read") as (system, path), system.open_input_file(path) as file:
            yield file

    @contextmanager
    def writer(self) -> Iterator[Any]:
        """The file changes whole or not at all, whenever the writer dies."""
        with self._access("write") as (system, path):
            if system.type_name != "local":
                with tempfile.TemporaryFile() as spool:
                    yield spool
                    spool.flush()
                    _put(system, path, mmap.mmap(spool.fileno(), 0) if spool.tell() else b"")
                return
            with written_whole(Path(path)) as draft, draft.open("wb") as file:
                yield file
                # Otherwise a machine that loses power may keep the new name without its content.
                file.flush()
                os.fsync(file.fileno())

    def delete(self) -> None:
        with self._access("write") as (system, path), suppress(FileNotFoundError):
            kind = system.get_file_info(path).type
            if kind != arrow.FileType.NotFound:
                system.delete_file(path) if kind == arrow.FileType.File else system.delete_dir(path)

    def discard_drafts(self) -> None:
        """Remove what killed writers have left in this folder. Nothing else may be writing there."""
        with self._access("write") as (system, path):
            for draft in Path(path).rglob(f"*{DRAFT_SUFFIX}") if system.type_name == "local" else []:
                draft.unlink(missing_ok=True)

    def upload(self, folder: Path, last: str) -> None:
        """Copy a local folder here. The file `last` arrives last, and so shows that the copy is whole."""
        paths = [path for path in folder.rglob("*") if path.is_file()]
        for path in sorted(paths, key=lambda path: path == folder / last):
            (self / path.relative_to(folder).as_posix()).write(path.read_bytes())

    def download(self, folder: Path) -> Path:
        for name in self.names(recursive=True):
            content, path = (self / name).read(), folder / name.removesuffix(LINK_SUFFIX)
            if name.endswith(LINK_SUFFIX):
                content = self._moved(f"{name}/../{content.decode()}").read()
            with _explained("write", path), written_whole(path) as draft:
                draft.write_bytes(content)
        return folder

    def link(self, name: str, target: str) -> None:
        """Give a file in this folder a second name: a hard link, or on S3 a note that `download` follows."""
        if "://" in self.uri:
            (self / f"{name}{LINK_SUFFIX}").write(posixpath.relpath(target, posixpath.dirname(name)).encode())
            return
        with self._access("write"), written_whole(Path(self.uri, name)) as draft:
            try:
                draft.hardlink_to(Path(self.uri, target))
            except OSError:  # Some file systems have no links.
                shutil.copyfile(Path(self.uri, target), draft)

    def _moved(self, relative: str) -> Self:
        base, mark, query = (self / relative).uri.partition("?")
        scheme, _, path = base.partition("://")
        return type(self)(f"{scheme}://{posixpath.normpath(path)}{mark}{query}")

    @contextmanager
    def _access(self, verb: str) -> Iterator[tuple[Any, str]]:
        with _explained(verb, self.uri):
            yield self._locate()

    def _locate(self) -> tuple[Any, str]:
        if "://" not in self.uri:
            return arrow.LocalFileSystem(), Path(self.uri).as_posix()
        base, mark, query = self.uri.partition("?")
        scheme, _, rest = base.partition("://")
        bucket, _, path = rest.partition("/")
        system, top = _file_system(f"{scheme}://{bucket}/{mark}{query}")
        return system, f"{top.rstrip('/')}/{path}"


@contextmanager
def _explained(verb: str, place: object) -> Iterator[None]:
    try:
        yield
    except (OSError, ArrowException) as error:
        raise StorageError(f"Cannot {verb} {place}: {getattr(error, 'strerror', None) or error}.") from None


def _put(system: Any, path: str, content: bytes | mmap.mmap) -> None:
    """pyarrow publishes an object when its stream is closed, however little has been written by then.

    So all is written in one call, and in a thread of its own, where Python raises no interrupt.
    """

    def send() -> None:
        with system.open_output_stream(path, compression=None) as stream:
            stream.write(content)

    with ThreadPoolExecutor(1) as sender:
        sender.submit(send).result()


@cache
def _file_system(bucket_uri: str) -> tuple[Any, str]:
    return arrow.FileSystem.from_uri(bucket_uri)
