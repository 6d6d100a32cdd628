"""A search's name belongs to it alone: in its storage, and in MLflow, where experiment names are unique."""

from collections.abc import Callable

from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from search.registry.version.catalog import rename_keys
from search.store import tags
from search.store.connection import connect, experiment_id, explain, is_denied, shown_uri
from search.store.search import Search, home_folder
from search.store.storage import Storage

# Otherwise the UI may open the experiment in its view for language-model traces.
_CLASSIC_VIEW = {"mlflow.experimentKind": "custom_model_development"}


class NameInUseError(BertoxicError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"A search named '{name}' exists. Choose another --name, or `bertoxic resume {name}`."
        )


def check_name_is_free(name: str, storage: str | None) -> Storage:
    folder = Storage.root(storage) / tags.check_search_name(name)
    try:
        experiment = connect().get_experiment_by_name(tags.experiment_name(name))
    except MlflowException as error:
        raise NameInUseError(name) if is_denied(error) else BertoxicError(explain(error)) from None
    if experiment or (folder / "search.json").exists():
        raise NameInUseError(name)
    # These two are what a start leaves when it is killed before the search exists.
    if set(folder.names(recursive=True)) - {"driver.json", "inputs.json"}:
        raise BertoxicError(f"{folder.uri} holds other files. Choose another --name or --storage.")
    return folder


def adopt_parent_run(search: Search, notify: Callable[[str], None]) -> bool:
    """Whether the parent run is new to the record, which then asks the registry for its verdict again."""
    record, parent = search.record, claim_name(search)
    if parent == record.run_id:
        return False
    if record.run_id:
        notify(f"MLflow at {shown_uri()} has no record of this search, so it is now copied there.")
        # The registry may have outlasted the runs, as after `mlflow gc`. It knows weights by the parent run.
        keys = {f"{record.run_id}/{run}": f"{parent}/{run}" for run in search.runs}
        rename_keys(search.space.settings.registry_name, keys)
    record.run_id, record.verdict = parent, None
    return True


def claim_name(search: Search) -> str:
    """The search's parent run, made along with its experiment if need be. Can be repeated after a kill."""
    client, record = connect(), search.record
    is_in_home = search.folder == home_folder(search.name)
    place = {tags.STORAGE_TAG: search.folder.uri, tags.IN_HOME_TAG: str(is_in_home)}
    created = repr(record.created)
    new_tags = {tags.CREATED_TAG: created, **place, **_CLASSIC_VIEW}
    experiment = client.get_experiment(experiment_id(client, tags.experiment_name(search.name), new_tags))
    if experiment.tags.get(tags.CREATED_TAG, created) != created:
        raise NameInUseError(search.name)
    for tag, value in place.items():
        if experiment.tags.get(tag) != value:
            client.set_experiment_tag(experiment.experiment_id, tag, value)
    query = f"tags.{tags.KIND_TAG} = 'search'"
    for parent in client.search_runs([experiment.experiment_id], query, ViewType.ALL):
        return parent.info.run_id
    run_tags = {tags.SEARCH_TAG: search.name, tags.KIND_TAG: "search"}
    return client.create_run(experiment.experiment_id, tags=run_tags, run_name=search.name).info.run_id
