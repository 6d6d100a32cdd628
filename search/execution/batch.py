"""Predictions on a stream of comments, in order: in this process, or through Ray Data."""

import json
import logging
import tempfile
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post, Span
from bertoxic.data.readers import Comment

if TYPE_CHECKING:
    import pyarrow

    from bertoxic import Detector

Predictions = Generator[list[tuple[Comment, Post]], None, None]


def predict_here(detector: "Detector", chunks: Iterable[list[Comment]]) -> Predictions:
    for chunk in chunks:
        yield list(zip(chunk, detector.predict([comment.text for comment in chunk]), strict=True))


def predict_on_ray(detector: "Detector", chunks: Iterable[list[Comment]], address: str | None) -> Predictions:
    """Detector and comments travel through the object store, so the nodes need no shared disk."""
    from search.execution.session import ray_session  # Predicting here must not wait for Ray to load.

    with ray_session(address):
        import ray

        _configure_ray_data()
        blocks: list[Any] = [ray.put(_to_block(chunk)) for chunk in chunks]
        if not blocks:
            return
        resources = ray.cluster_resources()
        device = "GPU" if resources.get("GPU") else "CPU"
        workers = max(1, min(len(blocks), int(resources.get(device, 1))))
        predictions = ray.data.from_arrow_refs(blocks).map_batches(
            _Worker,
            fn_constructor_args=(ray.put(_pack(detector)),),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=workers, max_size=workers),
            num_cpus=1,
            num_gpus=int(device == "GPU"),
        )
        try:
            for block in predictions.iter_batches(batch_size=None, batch_format="pyarrow"):
                yield _from_block(block)
        except ray.exceptions.RayError as error:
            raise BertoxicError(
                f"A Ray worker failed: {str(error).strip().splitlines()[-1]} "
                "Check that every node has this release of bertoxic-search installed."
            ) from None


class _Worker:
    def __init__(self, packed: Any) -> None:
        import ray

        from bertoxic import Detector

        self._folder = tempfile.TemporaryDirectory(prefix="bertoxic-detector-")
        for name, content in ray.get(packed).items():
            path = Path(self._folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self._detector = Detector.load(self._folder.name)

    def __call__(self, block: "pyarrow.Table") -> "pyarrow.Table":
        posts = self._detector.predict([comment.text for comment in _comments(block)])
        spans = [json.dumps([(span.start, span.end, span.score) for span in post.spans]) for post in posts]
        return block.append_column("spans", [spans])


def _pack(detector: "Detector") -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(prefix="bertoxic-detector-") as parent:
        folder = Path(parent, "detector")
        detector.save(folder)
        files = [path for path in folder.rglob("*") if path.is_file()]
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _to_block(chunk: list[Comment]) -> "pyarrow.Table":
    import pyarrow

    # As JSON, since Arrow holds neither a lone surrogate nor ids of mixed types.
    return pyarrow.table({"comment": [json.dumps(comment) for comment in chunk]})


def _comments(block: "pyarrow.Table") -> list[Comment]:
    return [Comment(*json.loads(cell)) for cell in block["comment"].to_pylist()]


def _from_block(block: "pyarrow.Table") -> list[tuple[Comment, Post]]:
    return [
        (comment, Post(comment.text, tuple(Span(*span) for span in json.loads(spans))))
        for comment, spans in zip(_comments(block), block["spans"].to_pylist(), strict=True)
    ]


def _configure_ray_data() -> None:
    import ray.data

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
