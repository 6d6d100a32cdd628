"""How a caller follows a search."""

from search.store.runs import Run
from search.store.search import Search


class Observer:
    """Hears how a search goes. This one says nothing."""

    def on_notice(self, message: str) -> None: ...

    def on_start(self, search: Search) -> None: ...

    def on_run(self, run: Run) -> None: ...

    def on_finalizing(self) -> None: ...
