"""Predictions on a stream of comments, in order: in this process, or through Ray Data."""

import json
import logging
import tempfile
from collections.abc import Generator, Iterable
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import MaskUnit, Post, Span
from bertoxic.data.files.readers import Comment

if TYPE_CHECKING:
    import pyarrow

    from bertoxic import Detector

Predictions = Generator[list[tuple[Comment, Post]], None, None]


def predict_here(
    detector: "Detector",
    chunks: Iterable[list[Comment]],
    threshold: float | None = None,
    mask: MaskUnit | None = None,
) -> Predictions:
    for chunk in chunks:
        posts = detector.predict([comment.text for comment in chunk], threshold, mask_unit=mask)
        yield list(zip(chunk, posts, strict=True))


def predict_on_ray(
    detector: "Detector",
    chunks: Iterable[list[Comment]],
    address: str | None,
    threshold: float | None = None,
    mask: MaskUnit | None = None,
) -> Predictions:
    """Detector and comments travel through the object store, so the nodes need no shared disk."""
    from search.execution.cluster.session import ray_session  # Predicting here must not wait for Ray to load.

    with ray_session(address):
        import ray

        _configure_ray_data()
        blocks: list[Any] = [ray.put(_to_block(chunk)) for chunk in chunks]
        if not blocks:
            return
        device, room = _largest_pool()
        workers = min(len(blocks), room)
        predictions = ray.data.from_arrow_refs(blocks).map_batches(
            _Worker,
            fn_constructor_args=(ray.put(_pack(detector)), threshold, mask),
            batch_size=None,
            batch_format="pyarrow",
            # Of fixed size, since it is the workers that wait for a place who make an autoscaler add nodes.
            compute=ray.data.ActorPoolStrategy(size=workers),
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


def _largest_pool() -> tuple[str, int]:
    """What a worker takes, a GPU or a CPU, and how many fit on the cluster as large as it may grow."""
    from search.execution.cluster.gpus import ClusterGpus
    from search.execution.cluster.nodes import Autoscaler, live_nodes

    nodes, autoscaler = live_nodes(), Autoscaler.find()
    live = list(map(ClusterGpus.find(nodes).resources_of, nodes))
    for device in ("GPU", "CPU"):
        if workers := autoscaler.capacity(live, partial(_room_on, device)):
            return device, workers
    # An autoscaler whose types of worker are unknown may still start one.
    return "CPU", 1


def _room_on(device: str, node: dict[str, float]) -> int:
    return int(min(node.get("CPU", 0), node.get(device, 0)))


class _Worker:
    def __init__(self, packed: Any, threshold: float | None, mask: MaskUnit | None) -> None:
        import ray

        from bertoxic import Detector

        self._folder = tempfile.TemporaryDirectory(prefix="bertoxic-detector-")
        for name, content in ray.get(packed).items():
            path = Path(self._folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self._predict = partial(Detector.load(self._folder.name).predict, threshold=threshold, mask_unit=mask)

    def __call__(self, block: "pyarrow.Table") -> "pyarrow.Table":
        posts = self._predict([comment.text for comment in _comments(block)])
        answers = [json.dumps([post.text, post.score, list(map(astuple, post.spans))]) for post in posts]
        return block.append_column("answer", [answers])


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
    answers = map(json.loads, block["answer"].to_pylist())
    return [
        (comment, Post(text, tuple(Span(*span) for span in spans), score))
        for comment, (text, score, spans) in zip(_comments(block), answers, strict=True)
    ]


def _configure_ray_data() -> None:
    import ray.data

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
