"""Features on their way between the nodes of a cluster. They are deleted when the search ends."""

from dataclasses import dataclass

from search.store.storage import Storage


@dataclass(frozen=True)
class StoredExchange:
    search_folder: Storage

    def names(self, folder: str) -> list[str]:
        return self._folder(folder).names()

    def fetch(self, folder: str, name: str) -> bytes:
        return (self._folder(folder) / name).read()

    def offer(self, folder: str, name: str, content: bytes) -> None:
        (self._folder(folder) / name).write(content)

    def _folder(self, folder: str) -> Storage:
        return self.search_folder / "features" / folder
