"""A team's own rules for a detector: its threshold, and phrases that are never or always marked."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

from bertoxic.core.errors import BertoxicError
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.readers import read_comments
from bertoxic.data.splits import Splits
from bertoxic.detector import MANIFEST_FILE, Detector
from bertoxic.metrics.span_scores import f1_per_post, false_alarm_rate, score
from bertoxic.text.decoding import Decoder
from bertoxic.text.phrases import words_of
from bertoxic.upgrades import upgraded
from search.registry.names import CHAMPION, DETECTOR_IN_MODEL, EVIDENCE_TAG
from search.registry.version.catalog import aliases_of, find_model, get_version
from search.store.connection import connect_registry

MAX_PHRASE_CHARACTERS = 200


def read_phrases(path: str, encoding: str | None) -> tuple[str, ...]:
    """Sorted and each once, so that the same list in another order changes nothing."""
    phrases: dict[tuple[str, ...], str] = {}
    for number, line in enumerate(read_comments(path, Layout(format="text", encoding=encoding)), 1):
        if len(phrase := " ".join(line.text.split())) > MAX_PHRASE_CHARACTERS:
            raise BertoxicError(
                f"{path}, line {number}: is over {MAX_PHRASE_CHARACTERS} characters. Give one phrase a line."
            )
        phrases.setdefault(tuple(words_of(phrase)), phrase)
    return tuple(phrases[words] for words in sorted(phrases) if words)


def with_decoder(detector: Detector, decoder: Decoder, splits: Splits) -> Detector:
    """With the scores that it has under this decoder in its record."""
    new = replace(detector, decoder=decoder)
    on_dev = new.predict(post.text for post in splits.dev)
    record = replace(
        new.record,
        dev=score(on_dev, splits.dev),
        dev_f1_per_post=tuple(f1_per_post(on_dev, splits.dev)),
        false_alarms_tuning=false_alarm_rate(new.predict(splits.harmless_tuning)),
        scored_in=new.precision,
    )
    return replace(new, record=record)


def phrases_of(client: MlflowClient, name: str, version: int) -> dict[str, Any]:
    """Those of its lists `allow` and `deny` that are not empty."""
    if EVIDENCE_TAG not in get_version(client, name, version).tags:
        return {}
    manifest = (
        f"{client.get_model_version_download_uri(name, str(version))}/{DETECTOR_IN_MODEL}/{MANIFEST_FILE}"
    )
    with TemporaryDirectory() as scratch:
        file = download_artifacts(manifest, dst_path=scratch, tracking_uri=client.tracking_uri)
        stored = upgraded("detector", json.loads(Path(file).read_bytes()), manifest)
    return {kind: own for kind in ("allow", "deny") if (own := stored["decoder"].get(kind))}


def with_champions_phrases(folder: Path, name: str, splits: Splits, output: Path) -> Path:
    """The detector's folder, or `output` for a copy that has the phrases of the champion of that name."""
    client = connect_registry()
    model = find_model(client, name)
    champion = aliases_of(model).get(CHAMPION) if model else None
    if not champion or not (phrases := phrases_of(client, name, champion)):
        return folder
    new = Detector.load(folder)
    with_decoder(new, replace(new.decoder, **phrases), splits).save(output)
    return output
