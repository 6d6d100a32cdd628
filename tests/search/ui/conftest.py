import json
import shutil
from uuid import uuid4

import pytest

from search.registry.names import DETECTOR_IN_MODEL
from search.store.connection import connect_registry

DECODERS = [{}, {"threshold": 1, "floor": 1}, {"allow": ["idiot"], "deny": ["banana"]}]


@pytest.fixture
def name(detector_folder, tmp_path):
    """Version 1, the champion, is the tiny detector. Version 2 marks nothing, and version 3 has phrases."""
    client, name = connect_registry(), f"tried-{uuid4().hex[:8]}"
    client.create_registered_model(name)
    for number, changes in enumerate(DECODERS, 1):
        folder = tmp_path / f"version-{number}"
        manifest = shutil.copytree(detector_folder, folder / DETECTOR_IN_MODEL) / "detector.json"
        stored = json.loads(manifest.read_text())
        stored["decoder"] |= changes
        manifest.write_text(json.dumps(stored))
        client.create_model_version(name, folder.as_uri())
    client.set_registered_model_alias(name, "champion", 1)
    return name
