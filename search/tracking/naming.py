"""A search's name belongs to it alone: in its storage, and in MLflow, where experiment names are unique."""

from collections.abc import Callable

from mlflow.entities import ViewType

from bertoxic.core.errors import BertoxicError
from search.store import tags
from search.store.connection import connect, experiment_id, explained, shown_uri
from search.store.search import Search
from search.store.storage import Storage

# On the experiment. Tells a search's own, half-made experiment from that of a namesake.
CREATED_TAG = "bertoxic.created"
# Otherwise the UI may open the experiment in its view for language-model traces.
_CLASSIC_VIEW = {"mlflow.experimentKind": "custom_model_development"}


class NameInUseError(BertoxicError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"A search named '{name}' exists. Choose another --name, or `bertoxic resume {name}`."
        )


def check_name_is_free(name: str, storage: str | None) -> Storage:
    folder = Storage.root(storage) / tags.check_search_name(name)
    with explained():
        experiment = connect().get_experiment_by_name(tags.experiment_name(name))
    if experiment or (folder / "search.json").exists():
        raise NameInUseError(name)
    # These two are what a start leaves when it is killed before the search exists.
    if set(folder.names(recursive=True)) - {"driver.json", "inputs.json"}:
        raise BertoxicError(f"{folder.uri} holds other files. Choose another --name or --storage.")
    return folder


def adopt_parent_run(search: Search, notify: Callable[[str], None]) -> bool:
    """Whether the parent run is new to the record, which then loses any verdict of another MLflow."""
    record, parent = search.record, claim_name(search)
    if parent == record.run_id:
        return False
    if record.run_id:
        notify(f"This search was tracked elsewhere. It is now copied to {shown_uri()}.")
    record.run_id, record.verdict = parent, None
    return True


def claim_name(search: Search) -> str:
    """The search's parent run, made along with its experiment if need be. Can be repeated after a kill."""
    client, record = connect(), search.record
    marks = {tags.STORAGE_TAG: search.folder.uri, CREATED_TAG: repr(record.created), **_CLASSIC_VIEW}
    experiment = client.get_experiment(experiment_id(client, tags.experiment_name(search.name), marks))
    if experiment.tags.get(CREATED_TAG, marks[CREATED_TAG]) != marks[CREATED_TAG]:
        raise NameInUseError(search.name)
    if experiment.tags.get(tags.STORAGE_TAG) != search.folder.uri:
        client.set_experiment_tag(experiment.experiment_id, tags.STORAGE_TAG, search.folder.uri)
    query = f"tags.{tags.KIND_TAG} = 'search'"
    for parent in client.search_runs([experiment.experiment_id], query, ViewType.ALL):
        return parent.info.run_id
    marks = {tags.SEARCH_TAG: search.name, tags.KIND_TAG: "search"}
    return client.create_run(experiment.experiment_id, tags=marks, run_name=search.name).info.run_id
