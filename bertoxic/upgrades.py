"""What earlier releases stored, turned into today's formats as it is loaded. No other code knows them.

Each kind of file has a list of steps, and its version is one more than their number. A step takes the parsed
content of one version and changes it, in place, into that of the next. A file without a version has the
first, so the steps for files that people write must leave today's keys alone.

An export carries a copy of this module, so it imports no library.
"""

import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from bertoxic.core.errors import BertoxicError

FORMAT_KEY = "format"
Content = dict[str, Any]


def _space_2(space: Content) -> None:
    if space.pop("pruning", True) is False:
        space["pruner"] = "none"


def _recipe_2(recipe: Content) -> None:
    # Only a run's own file lists all its keys, and it is there to train that model again.
    if recipe.keys() >= {"data.drop_dev_from_train", "model.window", "train.max_grad_norm"}:
        recipe.setdefault("model.context", "post")
        recipe.setdefault("head.longest_span", 0)


def _detector_2(manifest: Content) -> None:
    _keys_2(manifest["recipe"])
    _record_2(manifest["record"], manifest["recipe"])
    manifest["decoder"]["scope"] = "post"


def _onnx_2(layout: Content) -> None:
    layout["decoder"]["scope"] = "post"
    for network in (each for member in layout["members"] for each in member["networks"]):
        network["context"] = "post"


def _onnx_3(layout: Content) -> None:
    _decoder_3(layout["decoder"])
    for network in (each for member in layout["members"] for each in member["networks"]):
        network["takes_batches"] = False
        network.setdefault("takes_bounds", False)


def _detector_3(manifest: Content) -> None:
    _decoder_3(manifest["decoder"])
    _drop_reader_version(manifest["recipe"])


def _decoder_3(decoder: Content) -> None:
    decoder["exact_phrases"] = bool(decoder.get("allow") or decoder.get("deny"))


def _evidence_2(evidence: Content) -> None:
    if "That was never a penalty." in evidence["harmless_tuning"] + evidence["harmless_report"]:
        evidence["harmless_name"] = "model-written harmless comments in English"  # The bundled ones.


def _evidence_3(evidence: Content) -> None:
    for split in ("dev", "holdout"):
        evidence[split] = [
            ({"text": row["text"], "spans": [{"start": a, "end": b} for a, b in row["spans"]]}, row["f1"])
            for row in evidence[split]
        ]
    evidence["harmless_f1"] = [f1 for f1, _ in evidence.pop("harmless", [])]
    evidence["kept_bounds"] = not evidence.pop("shortfall", None)


def _search_2(search: Content) -> None:
    _keys_2(search["space"]["space"])
    if search.get("stage") in {"comparing", "ablating"}:
        search["stage"] = "measuring"
    if verdict := search.get("verdict"):
        for present, past in [
            ("is the champion, as there was none before", "was promoted, as there was no champion"),
            ("is already the champion", "was the champion already"),
        ]:
            verdict["reason"] = verdict["reason"].replace(present, past)
    for run in search.get("earlier", []):
        _run_2(run)


def _inputs_2(inputs: Content) -> None:
    inputs["splits"]["by_exact_text"] = True
    inputs["teacher"] = inputs.pop("lessons", {})


def _inputs_3(inputs: Content) -> None:
    inputs["splits"]["may_balance"] = False  # Its runs have plain F1s, with which new ones must compare.


def _run_2(run: Content) -> None:
    _keys_2(run["recipe"])
    _reports_2(run)
    if run.get("outcome"):
        _record_2(run["outcome"]["record"], run["recipe"])


def _search_3(search: Content) -> None:
    _drop_reader_version(search["space"])
    for run in search.get("earlier", []):
        _run_3(run)
    winner = search.get("winner") or {}
    if winner.get("false_alarms") is not None:
        winner["scores"] = {
            "f1s": winner["holdout_f1"] or winner.get("folds_f1"),
            "caught": winner.get("caught"),
            **{name: winner.get(name) for name in ("false_alarms", "dev_f1", "posts_per_second")},
        }


def _run_3(run: Content) -> None:
    _drop_reader_version(run["recipe"])
    run["purpose"], may_win = run.pop("kind"), run.pop("may_win", False)
    if run["purpose"] == "retraining":
        others = "ablation" if "-ablation-" in run["id"] else "comparison"
        run["purpose"] = "confirmation" if may_win else others
    if seed := re.search(r"-(?:seed|comparison)-(\d+)$", run["id"]):
        run["repeat"] = int(seed[1])


def _keys_2(keys: Content) -> None:
    """A model reads each post as a whole, as it did then."""
    keys["model.context"] = "post"
    keys["head.longest_span"] = 0  # Heads scored each token apart.


def _drop_reader_version(content: Content) -> None:
    """0.3 wrote {path: FILE, reader_version: 1} for the files of what was stored before it."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        if not isinstance(value, dict):
            return value
        kept = {key: plain(item) for key, item in value.items() if key != "reader_version"}
        return kept["path"] if "reader_version" in value and kept.keys() == {"path"} else kept

    content.update({key: plain(value) for key, value in content.items()})


def _record_2(record: Content, recipe: Content) -> None:
    _reports_2(record)
    record["split_by_exact_text"] = True
    record["rounding"] = 0.01 * (record.get("device") == "cpu, int8")
    bound = recipe.get("decoder.max_false_alarms")
    by_the_one_bound = 0 if bound is None else min(0, bound - record["false_alarms_tuning"])
    record["slack"] = by_the_one_bound if (stored := record.pop("shortfall", None)) is None else stored


def _reports_2(holder: Content) -> None:
    for report in holder.get("reports", []):
        report["objective"] = report.pop("merit")


_STEPS: dict[str, list[Callable[[Content], None]]] = {
    "space": [_space_2, _drop_reader_version],
    "recipe": [_recipe_2, _drop_reader_version],
    "detector": [_detector_2, _detector_3],
    "onnx": [_onnx_2, _onnx_3],
    "evidence": [_evidence_2, _evidence_3],
    # The files in a search's folder.
    "search": [_search_2, _search_3],
    "inputs": [_inputs_2, _inputs_3],
    "run": [_run_2, _run_3],
    "checkpoint": [_reports_2],
}


def format_of(kind: str) -> int:
    return 1 + len(_STEPS.get(kind, []))


def stamped(kind: str, content: Mapping[str, Any]) -> Content:
    """The content as it is stored, with today's version."""
    return {FORMAT_KEY: format_of(kind), **content}


def upgraded(kind: str, stored: Mapping[str, Any], source: str | Path) -> Content:
    """The content in today's format, without its version. `source` names it in an error."""
    content = dict(stored)
    version, newest = content.pop(FORMAT_KEY, 1), format_of(kind)
    if version not in range(1, newest + 1):
        raise BertoxicError(
            f"{source}: this release reads formats up to {newest}, not {version!r}. Upgrade bertoxic-search."
        )
    for step in _STEPS.get(kind, [])[int(version) - 1 :]:
        step(content := deepcopy(content))
    return content
