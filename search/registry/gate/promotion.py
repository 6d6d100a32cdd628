"""Move the champion: forward through the gate, or back to an earlier one."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.files.layout import Layout
from bertoxic.data.hashes import is_among
from bertoxic.data.sources import GatePosts, read_cases, read_gate_posts
from bertoxic.detector import HASHES_FILE
from search.registry.gate import decision as gate
from search.registry.gate.candidates import Candidate
from search.registry.gate.child import ModelFailedError, probe, speed_ratio
from search.registry.gate.decision import GateResult
from search.registry.gate.ledger import Ledger, open_ledger
from search.registry.gate.steps import Action, Step
from search.registry.names import CHALLENGER, CHAMPION, DETECTOR_IN_MODEL
from search.registry.version.catalog import all_versions, get_model, get_version, local_folder
from search.registry.version.edits import edit_notice, was_edited
from search.registry.version.evidence import load_cases, load_evidence, store_cases
from search.registry.version.rules import phrases_of
from search.space.settings import Gate
from search.store.connection import connect_registry

MAX_REASON_LENGTH = 500
CASES = "cases"
VERDICTS = {"promoted", "forced", "rejected"}
_USUAL = Gate()

# The gate's verdict on a version, against a champion and on some cases.
Check = Callable[[int | None, Sequence[Post]], GateResult]


@dataclass(frozen=True)
class Decision:
    """The answer of the gate, or the result of a rollback."""

    version: int
    promoted: bool
    alias: str
    """The version's alias: `champion` or `challenger`."""
    reason: str
    evidence: dict[str, Any] = field(default_factory=dict)
    """The figures behind the reason."""


def promote(
    name: str,
    version: int,
    *,
    confidence: float = _USUAL.confidence,
    f1_margin: float = _USUAL.f1_margin,
    false_alarm_margin: float | None = _USUAL.false_alarm_margin,
    recall_margin: float | None = _USUAL.recall_margin,
    speedup: float = _USUAL.speedup,
    cases: str | Path | Sequence[Post] | None = None,
    posts: str | Path | Sequence[Post] | GatePosts | None = None,
    force_reason: str | None = None,
    once: bool = False,
) -> Decision:
    """Make the version champion if it passes the gate, and challenger if not.

    Repeating a call adds nothing to the history while the champion stays the same. A running
    `mlflow models serve` keeps the old champion until it is restarted.

    Args:
        name: The registry name.
        version: The version's number.
        confidence: As the key `gate.confidence`.
        f1_margin: As `gate.f1_margin`.
        false_alarm_margin: As `gate.false_alarm_margin`.
        recall_margin: As `gate.recall_margin`.
        speedup: As `gate.speedup`.
        cases: As `gate.cases`, or those posts themselves. They take the place of the name's own.
        posts: As `gate.posts`, or those posts themselves.
        force_reason: Skip the comparison, and record this reason.
        once: A version that was ever judged keeps that verdict, so that no later rollback is undone.

    Example:
        registry.promote("bertoxic", 2).promoted
    """
    margins = {
        "f1_margin": f1_margin,
        "false_alarm_margin": false_alarm_margin,
        "recall_margin": recall_margin,
    }
    rules = Gate.from_keys({"confidence": confidence, "speedup": speedup, **margins})
    if isinstance(posts, str | Path):
        posts = read_gate_posts(str(posts), Layout())
    elif posts is not None and not isinstance(posts, GatePosts):
        posts = GatePosts("given posts", list(posts))
    force_reason = None if force_reason is None else _check_reason(force_reason)
    cases = read_cases(str(cases), Layout()) if isinstance(cases, str | Path) else cases
    client, version = connect_registry(), int(version)
    found, ledger = get_version(client, name, version), open_ledger(client, name)
    given_cases = None if cases is None else store_cases(client, ledger.run_id, cases)

    def check(champion: int | None, cases: Sequence[Post]) -> GateResult:
        try:
            if champion == version:
                return _check_champion(client, found, () if force_reason else cases)
            if force_reason:
                return _check_forced(client, found, force_reason)
            return _check_challenger(client, found, champion, rules, cases, posts)
        except ModelFailedError as error:
            return GateResult(False, str(error))

    return _decide(ledger, version, check, "forced" if force_reason else "promoted", given_cases, once)


def _decide(
    ledger: Ledger, version: int, check: Check, if_passed: Action, given_cases: str | None, once: bool
) -> Decision:
    while True:
        state = ledger.settle()
        champion = state.expected.get(CHAMPION)
        verdicts = [step for step in state.steps if step.version == version and step.action in VERDICTS]
        if once and verdicts:
            return _decision(verdicts[0])
        kept = _cases_after(state.steps)
        cases = kept if given_cases is None else given_cases
        verdict = check(champion, load_cases(ledger.client, ledger.run_id, cases))
        action, after = if_passed, _with_champion(state.expected, version)
        if champion == version:
            action, after = "checked", state.expected
        elif not verdict.passed:
            action, after = "rejected", state.expected | {CHALLENGER: version}
        reason = verdict.reason + _dropped(ledger, (champion, after.get(CHAMPION)), (kept, cases))
        figures = verdict.figures | ({CASES: cases} if cases != kept else {})
        alias = CHAMPION if after.get(CHAMPION) == version else CHALLENGER
        decision = Decision(version, verdict.passed, alias, reason, figures)
        # What was decided since the champion last changed is not recorded again.
        standing = [
            step for step in verdicts if {s.champion for s in state.steps[step.number - 1 :]} == {champion}
        ]
        if cases == kept and action == "checked":
            earlier = (_decision(step) for step in standing if verdict.passed and step.action != "rejected")
            return next(earlier, decision)
        if cases == kept and action == "rejected" and standing and standing[-1].reason.startswith(reason):
            return decision
        # Judging is slow. Settling again records a move by hand made meanwhile, which then takes this number.
        ledger.settle()
        if ledger.claim(replace(state.next_step(action, version, reason, after), evidence=figures)):
            ledger.settle()
            return decision


def rollback(name: str, reason: str | None = None) -> Decision:
    """Return to the champion before this one. Each further call goes back one more.

    The phrases and cases of that time return with it. Restart a running `mlflow models serve` to serve it.

    Args:
        name: The registry name.
        reason: Why, for the history.

    Example:
        registry.rollback("bertoxic", "too many complaints")
    """
    because = "." if reason is None else f": {_check_reason(reason)}"
    client = connect_registry()
    get_model(client, name)
    ledger = open_ledger(client, name)
    while True:
        state = ledger.settle()
        champion = state.expected.get(CHAMPION)
        usable = {int(version.version) for version in all_versions(client, name)} - {champion}
        target = next((past for past in reversed(_succession(state.steps)) if past in usable), None)
        if target is None:
            raise BertoxicError(
                f"'{name}' has no earlier champion to return to. To choose a version, run "
                f"`bertoxic models promote {name} VERSION --force REASON`."
            )
        replaced = f"version {champion}" if champion else "no champion"
        last = max(step.number for step in state.steps if step.champion == target)
        now, then = _cases_after(state.steps), _cases_after(state.steps[:last])
        why = f"Rolled back from {replaced} to version {target}{because}"
        why += _dropped(ledger, (champion, target), (now, then))
        step = state.next_step("rolled back", target, why, _with_champion(state.expected, target))
        step = replace(step, evidence={CASES: then} if then != now else {})
        if ledger.claim(step):
            ledger.settle()
            return _decision(step)


def _check_champion(client: MlflowClient, found: ModelVersion, cases: Sequence[Post]) -> GateResult:
    if refusal := gate.check_cases(int(found.version), partial(_predict, client, found), cases):
        return replace(refusal, reason=f"{refusal.reason} It stays the champion until one passes them.")
    passes = f", and passes the gate's {len(cases):,} cases" if cases else ""
    return GateResult(True, f"Version {found.version} was the champion already{passes}.")


def _check_forced(client: MlflowClient, found: ModelVersion, reason: str) -> GateResult:
    """Force overrules every score, but never gives users a model that does not run."""
    figures = {}
    if challenger := _candidate(client, found):
        figures = gate.check_reproduction(challenger).figures
    else:
        _predict(client, found, ["Does this model run?"])
    return GateResult(True, f"Version {found.version} was forced past the gate: {reason}", figures)


def _check_challenger(
    client: MlflowClient,
    found: ModelVersion,
    champion_version: int | None,
    rules: Gate,
    cases: Sequence[Post],
    posts: GatePosts | None,
) -> GateResult:
    challenger = _candidate(client, found)
    if challenger is None:
        return _not_ours(int(found.version))
    if challenger.edited:
        return GateResult(False, edit_notice(found))
    refusal = gate.check_bounds(challenger) or gate.check_cases(challenger.version, challenger.predict, cases)
    if refusal:
        return refusal
    if champion_version is None:
        verdict = gate.check_first_champion(challenger, rules, posts)
    elif champion := _candidate(client, rival := get_version(client, found.name, champion_version)):
        time_both = partial(speed_ratio, local_folder(client, found), local_folder(client, rival))
        verdict = gate.compare(challenger, champion, rules, time_both, cases, posts)
    else:
        return _not_ours(champion_version)
    if not verdict.passed:
        return verdict
    check = gate.check_reproduction(challenger)
    return replace(verdict if check.passed else check, figures=verdict.figures | check.figures)


def _candidate(client: MlflowClient, found: ModelVersion) -> Candidate | None:
    evidence = load_evidence(client, found)
    if evidence is None:
        return None

    @cache
    def hashes() -> set[int]:
        return set(np.load(local_folder(client, found) / DETECTOR_IN_MODEL / HASHES_FILE).tolist())

    predict, edited = partial(_predict, client, found), was_edited(client, found)
    return Candidate(int(found.version), evidence, predict, lambda text: is_among(text, hashes()), edited)


def _predict(client: MlflowClient, found: ModelVersion, texts: Sequence[str]) -> list[Post]:
    return probe(local_folder(client, found), texts, f"Version {found.version}")


def _cases_after(steps: Sequence[Step]) -> str:
    """Where the name's cases are stored. A step that changes them says so."""
    return next((step.evidence[CASES] for step in reversed(steps) if CASES in step.evidence), "")


def _dropped(ledger: Ledger, champions: tuple[int | None, int | None], cases: tuple[str, str]) -> str:
    """A sentence on the rules that a step takes away. Lost files must not block the step."""

    def phrases(version: int | None) -> set[tuple[str, str]]:
        lists = phrases_of(ledger.client, ledger.name, version) if version else {}
        return {(kind, phrase) for kind, own in lists.items() for phrase in own}

    lost: Counter[str] = Counter()
    with suppress(BertoxicError, MlflowException, OSError):
        if champions[0] != champions[1] and (old := phrases(champions[0])):
            lost.update(
                f"{'allowed' if kind == 'allow' else 'denied'} phrase"
                for kind, _ in old - phrases(champions[1])
            )
    with suppress(BertoxicError):
        before, after = (set(load_cases(ledger.client, ledger.run_id, path)) for path in cases)
        lost["case"] = len(before - after)
    counts = [f"{count:,} {what}{'s' if count > 1 else ''}" for what, count in sorted(lost.items()) if count]
    return f" This drops {' and '.join(counts)}." if counts else ""


def _not_ours(version: int) -> GateResult:
    return GateResult(
        False, f"Version {version} was not registered by bertoxic, so the gate has no posts to judge it on."
    )


def _succession(steps: Sequence[Step]) -> list[int | None]:
    """The champions so far, without those that a rollback has undone."""
    line: list[int | None] = []
    for step in steps:
        if step.action == "rolled back":
            while line[-1] != step.champion:
                line.pop()
        elif step.champion != step.before.get(CHAMPION):
            line.append(step.champion)
    return line


def _with_champion(aliases: dict[str, int], version: int) -> dict[str, int]:
    return {alias: other for alias, other in aliases.items() if other != version} | {CHAMPION: version}


def _decision(step: Step) -> Decision:
    assert step.version is not None
    promoted = step.action != "rejected"
    return Decision(step.version, promoted, CHAMPION if promoted else CHALLENGER, step.reason, step.evidence)


def _check_reason(reason: str) -> str:
    line = " ".join(reason.split())
    if not line or len(line) > MAX_REASON_LENGTH or not line.isprintable():
        raise BertoxicError(
            f"Give a reason for the history: 1 to {MAX_REASON_LENGTH} characters, none a control character."
        )
    return line
