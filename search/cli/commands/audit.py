"""`bertoxic audit`."""

from bertoxic.metrics.rates import Rate
from search.cli.commands.predicting import DEFAULT_MODEL, ModelOption, predict_with_progress
from search.cli.output.console import JsonFlag, notice, print_json, say, say_table, share_cell


def audit(model: ModelOption = DEFAULT_MODEL, as_json: JsonFlag = False) -> None:
    """Run HateCheck: marks on neutral mentions of each group, and the abuse that is caught, by kind."""
    from bertoxic.data.datasets.hatecheck import KINDS_OF_ABUSE, load_hatecheck
    from search.registry import load_detector
    from search.registry.version.audit import run_audit

    cases = load_hatecheck()
    detector = load_detector(model)
    if not detector.record.english:
        notice("HateCheck is English, and the model's training posts are not, so these figures say little.")
    found = run_audit(lambda texts: predict_with_progress(detector, texts), cases)
    if as_json:
        totals = {"mentions": found.mentions, "abuse": found.abuse, "respelt": found.respelt}
        print_json({"model": model, **totals, "groups": found.groups, "kinds": found.kinds})
        return
    say(f"It marks {found.mentions}. Lower is better.")
    _show("Group", "Marked", found.groups)
    say(f"\nIt catches {found.abuse}. Higher is better.")
    say(f"It catches {found.respelt}.")
    named = {KINDS_OF_ABUSE.get(kind, kind): rate for kind, rate in found.kinds.items()}
    _show("Kind of abuse", "Caught", named)


def _show(heading: str, verb: str, rates: dict[str, Rate]) -> None:
    say()
    say_table(
        [{heading: label, "Sentences": f"{r.posts:,}", verb: share_cell(r)} for label, r in rates.items()]
    )
