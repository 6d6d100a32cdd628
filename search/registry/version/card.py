"""A version's model card. It is written once, so it says nothing of aliases, which may move."""

import textwrap
from collections.abc import Sequence

import torch

from bertoxic.detector import ONNX_FOLDER
from bertoxic.metrics.scorecard import Scorecard
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.data_settings import is_built_in
from bertoxic.runtime.graphs import thread_count
from bertoxic.runtime.model import read_layout
from search.registry.gate.steps import as_markdown
from search.registry.version.audit import Audit
from search.registry.version.evidence import Evidence
from search.registry.version.served import Staged
from search.registry.version.wording import describe_model, figures_of

# The width of the column that holds a version's description.
MAX_CARD_LENGTH = 5000
_CUT = "\n    # The model's parameters have the rest."
LIMITS = """\
- It marks words like those marked in its training posts. It does not judge whether a post is acceptable.
- Quoted abuse and mentions of a group can be marked; abuse without a rude word is often missed.
- The scores hold for posts like those above. Check others with `bertoxic evaluate --input FILE`.
- A span's score ranks spans. It is not a calibrated probability."""


def write_card(staged: Staged, evidence: Evidence, scorecard: Scorecard) -> str:
    detector, record = staged.detector, staged.record
    hashes = ", ".join(f"{split} `{version}`" for split, version in record.data_versions.items())
    sections = {
        "Scores, with 95% intervals": _scores(staged, evidence, scorecard),
        "Audit": _audit(evidence.audit) if record.english else "",
        "Serving": _serving(staged),
        "Data": f"Trained on {record.train_posts:,} posts, on {record.device}, with code "
        f"{record.code_version}. Content hashes: {hashes}.",
        "Limits": LIMITS,
        # The recipe holds users' text, which an indented block keeps from being read as Markdown.
        "Recipe": f"Decoder: {detector.decoder}\n\n{textwrap.indent(detector.recipe.to_yaml(), '    ')}",
    }
    # MLflow's list of versions shows only the first words.
    expect = "Expect F1 under" if scorecard.judged_on == "dev" else "Expect F1"
    headline = f"{expect} {scorecard.expected_f1:.3f} of {as_markdown(describe_model(detector.recipe))}."
    card = "\n\n".join([headline, *(f"### {title}\n{text}" for title, text in sections.items() if text)])
    if len(card) > MAX_CARD_LENGTH:
        return card[: MAX_CARD_LENGTH - len(_CUT)].rpartition("\n")[0] + _CUT
    return card


def _scores(staged: Staged, evidence: Evidence, scorecard: Scorecard) -> str:
    record, bound = staged.record, evidence.max_false_alarms
    chose = (
        f"Folds of the training posts chose it, with a cross-validated F1 of {record.folds.f1:.3f}."
        if record.folds
        else "These chose the model, so they flatter it."
    )
    lines = [as_markdown(str(figure)) for figure in figures_of(scorecard)]
    lines.append(
        f"Dev: F1 {scorecard.dev_f1:.3f}, precision {record.dev.precision:.3f}, "
        f"recall {record.dev.recall:.3f} on {record.dev.posts:,} posts. {chose}"
    )
    if not evidence.kept_bounds or (bound is not None and evidence.false_alarms_tuning > bound):
        lines.append("On the text that it was tuned on, it broke a bound.")
    if not record.english and is_built_in(
        staged.detector.recipe.data.harmless_source(record.harmless_source)
    ):
        lines.append("The harmless posts are English, and its training posts are not.")
    if not staged.scores_as_trained:
        lines.append(
            "It does not score as its training recorded, so all these figures were measured at "
            "registration. Its files may have been edited."
        )
    return _bullets(lines)


def _serving(staged: Staged) -> str:
    if staged.has_onnx:
        device = f"{thread_count()} CPU thread(s)"
    elif Device.choose().is_gpu:
        device = torch.cuda.get_device_name()
    else:
        device = f"{torch.get_num_threads()} CPU thread(s)"
    form = read_layout(staged.folder / ONNX_FOLDER)["form"] if staged.has_onnx else ""
    return (
        f"Its speed was measured once, on dev posts, on {device}, in {staged.detector.precision}. "
        f"It has {staged.detector.size:,} parameters besides embeddings. {form}"
    ).rstrip()


def _audit(audit: Audit | None) -> str:
    if audit is None:
        return "HateCheck was not at hand at registration. Run `bertoxic audit` on this version."
    groups = ", ".join(f"{as_markdown(group)} {rate.share:.0%}" for group, rate in audit.groups.items())
    return _bullets(
        [
            f"It marks {audit.mentions}. By group: {groups}.",
            f"It catches {audit.respelt}.",
            "These sentences steered nothing. `bertoxic audit` adds the other kinds of abuse.",
        ]
    )


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
