"""A stream of comments in chunks, to predict on."""

import queue
import threading
from collections.abc import Iterable, Iterator

from bertoxic.data.files.readers import Comment

CHUNK_POSTS = 1024
PAUSE_SECONDS = 0.05


def chunks(comments: Iterable[Comment]) -> Iterator[list[Comment]]:
    from bertoxic.text.predicting import in_chunks  # It needs NumPy, without which the command starts.

    return in_chunks(comments, lambda comment: len(comment.text), CHUNK_POSTS)


def chunks_as_they_arrive(comments: Iterable[Comment]) -> Iterator[list[Comment]]:
    """As `chunks`, but a pause in the source ends a chunk, so that `tail -f` gets its answers."""
    arrivals: queue.Queue[Comment | Exception | None] = queue.Queue(maxsize=64)

    def read() -> None:
        try:
            for comment in comments:
                arrivals.put(comment)
            arrivals.put(None)
        except Exception as error:
            arrivals.put(error)

    ending: list[Exception | None] = []

    def until_a_pause() -> Iterator[Comment]:
        arrival = arrivals.get()
        while isinstance(arrival, Comment):
            yield arrival
            try:
                arrival = arrivals.get(timeout=PAUSE_SECONDS)
            except queue.Empty:
                return
        ending.append(arrival)

    threading.Thread(target=read, daemon=True).start()
    while not ending:
        yield from chunks(until_a_pause())
    # Raised last, so that every comment before the fault has had its answer.
    if ending[0]:
        raise ending[0]
