"""What the driver sends a worker."""

from dataclasses import dataclass, field

from ray.tune import PlacementGroupFactory

from bertoxic.recipe.schema import Recipe
from search.common.internals import HEAD
from search.store.storage import Storage


@dataclass(frozen=True)
class Workers:
    """The processes of one trial. More than one train data-parallel."""

    count: int
    each: dict[str, float]
    labels: dict[str, str] = field(default_factory=dict)
    """Ray's selector of the nodes that they may run on."""
    gpu_memory: float = 0
    """The share of its GPU's memory that each may use."""

    def request(self) -> PlacementGroupFactory:
        """What Tune reserves. Ray Train reserves its own workers; their trial waits for them on the head."""
        if self.count > 1:
            return PlacementGroupFactory([{HEAD: 0.001}])
        return PlacementGroupFactory(
            [self.each], bundle_label_selector=[self.labels] if self.labels else None
        )


@dataclass(frozen=True)
class Pool:
    """Workers that ask Ray for the same, so that one can take over the next run from another."""

    workers: Workers
    size: int

    @property
    def has_gpu(self) -> bool:
        return "GPU" in self.workers.each


@dataclass(frozen=True)
class Task:
    """One run, as a worker needs it. One from a user's own Tuner has only the first three."""

    recipe: Recipe
    device: str
    workers: Workers
    run_id: str = ""
    folder: Storage | None = None
    """The search's, in which it keeps its checkpoints and its model."""
    earlier_folder: Storage | None = None
    checkpoint_seconds: float = 0
    deadline: float | None = None
    keeps_weights: bool = True
    voters: tuple[str, ...] = ()
    """The runs that it joins, if it is a search's own vote."""
    stores_predictions: bool = False
    """For the search to choose a vote from, and to compare finalists on each kind of abuse."""
    shares_features: bool = False
    """With other nodes, through the search's storage."""
    clock_start: float | None = None
    """Set if the search's clock may stop while the task waits for a node. Its deadline then moves too."""
