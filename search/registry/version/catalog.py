"""Find registered models, their versions and their files."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from bertoxic.recipe.schema import digest
from search.common.names import NAME, check_name
from search.registry.names import KEY_TAG
from search.store.connection import connect_registry, is_denied, is_remote, registry_uri, shown_uri

_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[^/@]+)|/(?P<number>[0-9]{1,9}|latest))/?")
_LOGGED_MODEL_URI = re.compile(r"models:/m-[0-9a-f]{32}")


def get_model(client: MlflowClient, name: str) -> RegisteredModel:
    if model := find_model(client, name):
        return model
    others = [model.name for model in client.search_registered_models(max_results=100)]
    others = sorted(filter(NAME.fullmatch, others), key=lambda other: not other.startswith(name))[:10]
    step = (
        f"Name one that is ({', '.join(others)}), or run `bertoxic search`"
        if others
        else "Run `bertoxic search quick` first"
    )
    hidden = " If it is another account's, ask its owner for a grant." if is_remote(registry_uri()) else ""
    raise BertoxicError(f"No model '{name}' is registered in {shown_uri(registry_uri())}. {step}.{hidden}")


def find_model(client: MlflowClient, name: str) -> RegisteredModel | None:
    try:
        return client.get_registered_model(check_name(name))
    except MlflowException as error:
        # A server with logins refuses a name that is free, as it does another account's.
        if is_missing(error) or is_denied(error):
            return None
        raise


def is_missing(error: MlflowException) -> bool:
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"


def aliases_of(model: RegisteredModel) -> dict[str, int]:
    # A database gives versions as numbers, a server as strings.
    return {alias: int(version) for alias, version in model.aliases.items()}


def all_versions(client: MlflowClient, name: str) -> list[ModelVersion]:
    found = all_pages(client.search_model_versions, filter_string=f"name = '{check_name(name)}'")
    return sorted(found, key=lambda version: int(version.version))


def all_pages(find: Callable[..., Any], *args: Any, **query: Any) -> Iterator[Any]:
    """All the results of one of MLflow's searches, which answer a page at a time."""
    page = find(*args, **query)
    yield from page
    while page.token:
        page = find(*args, **query, page_token=page.token)
        yield from page


def get_version(client: MlflowClient, name: str, number: int) -> ModelVersion:
    get_model(client, name)
    for version in all_versions(client, name):
        if int(version.version) == number:
            return version
    raise BertoxicError(f"'{name}' has no version {number}. See `bertoxic models list {name}`.")


def rename_keys(name: str, keys: Mapping[str, str]) -> None:
    """A version that was registered with one of these keys is from now on found by the key's value."""
    client = connect_registry()
    renamed = {digest([name, old]): digest([name, new]) for old, new in keys.items()}
    for version in all_versions(client, name):
        if key := renamed.get(version.tags.get(KEY_TAG, "")):
            client.set_model_version_tag(name, version.version, KEY_TAG, key)


def resolve(client: MlflowClient, model: str) -> ModelVersion:
    """The version that a models:/ URI stands for now."""
    if _LOGGED_MODEL_URI.fullmatch(model):
        for version in client.search_model_versions(f"source_path = '{model}'"):
            return version
        raise BertoxicError(f"No registered version holds {model}. See `bertoxic models list NAME`.")
    if not (parts := _URI.fullmatch(model)):
        raise BertoxicError(f"{model!r} should read models:/NAME@ALIAS or models:/NAME/VERSION.")
    name, alias, number = parts.group("name", "alias", "number")
    aliases = aliases_of(get_model(client, name))
    if alias and alias not in aliases:
        raise BertoxicError(
            f"'{name}' has no {alias}. See its versions with `bertoxic models list {name}`, then use one "
            f"as models:/{name}/VERSION, or run `bertoxic models promote {name} VERSION`."
        )
    if number == "latest":
        number = max((int(version.version) for version in all_versions(client, name)), default=1)
    return get_version(client, name, aliases[alias] if alias else int(number))


def local_path(uri: str) -> Path | None:
    """None for files that a server or a bucket holds."""
    return Path(local_file_uri_to_path(uri)) if uri.startswith(("file:", "/")) else None


def local_folder(client: MlflowClient, version: ModelVersion) -> Path:
    """The version's files on this machine. Those of a remote store are downloaded once."""
    source = client.get_model_version_download_uri(version.name, version.version)
    label = f"version {version.version} of '{version.name}'"
    if folder := local_path(source):
        if not folder.is_dir():
            raise BertoxicError(
                f"The files of {label} are not at {folder}. Put them back, or, if they are on another "
                "host, use an MLflow server that serves its artifacts."
            )
        return folder
    # The source holds the model's unique id, so a name and number that are used again get a new folder.
    folder = home() / "cache" / "models" / digest([client.tracking_uri, source])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            for abandoned in folder.parent.glob(f".{folder.name}.*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            try:
                # MLflow may put the files in a folder of its own naming.
                with TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
                    into = f"{scratch}/model"
                    found = download_artifacts(source, dst_path=into, tracking_uri=client.tracking_uri)
                    Path(found).rename(folder)
            except (MlflowException, OSError) as error:
                raise BertoxicError(
                    f"The files of {label} cannot be downloaded: {error} "
                    "Check that this host reaches MLflow's artifacts."
                ) from None
    return folder


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
