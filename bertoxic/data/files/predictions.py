"""A file of predictions, lined up with the gold posts: a SemEval submission or JSON Lines, zipped or not."""

from pathlib import Path

from bertoxic.data.files.cells import as_list, whole_number
from bertoxic.data.files.formats.archives import members
from bertoxic.data.files.formats.json_files import json_lines_rows
from bertoxic.data.files.labelled import Labelled, labelled_of
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, excerpt, lines, located, open_bytes

# Predictions may cut words, so nothing is concluded from where they lie.
_AS_PREDICTED = Layout(span_shape="offsets", counting="code-points", span_ends="exclusive", toxic=("all",))


def read_predictions(path: str | Path, gold: Labelled) -> list[set[int]]:
    """The offsets predicted for each gold post. The file has a line for each post, or for each gold row."""
    with located(path):
        content = _read_lines(path)
        if "".join(content).lstrip().startswith("{"):
            return _from_json_lines(content, gold)
        rows = [_submitted(line, number) for number, line in enumerate(content, 1) if line.strip()]
        wanted, by_key = _positions(len(rows), gold), dict(rows)
        ids = gold.ids if len(rows) == len(gold.ids) else [gold.ids[row] for row in gold.rows]
        positions = [str(index) for index in range(len(rows))]
        if [key for key, _ in rows] in (positions, ids):
            return [rows[position][1] for position in wanted]
        for order in (ids, positions):
            if len(by_key) == len(order) and by_key.keys() == set(order):
                return [by_key[order[position]] for position in wanted]
        numbers = f"the numbers 0 to {len(rows) - 1}"
        raise FileFault(
            f"its lines should start with {numbers}, or with the gold file's ids, each of them once."
        )


def _read_lines(path: str | Path) -> list[str]:
    with open_bytes(path) as file:
        if Path(path).suffix.lower() != ".zip":
            return list(lines(file, None))
        with members(file) as (archive, names):
            # The name that SemEval's organisers ask for.
            names = [name for name in names if Path(name).name == "spans-pred.txt"] or names
            if len(names) > 1:
                raise FileFault(f"holds {len(names)} files. Zip the predictions alone, as spans-pred.txt.")
            return list(lines(archive.open(names[0]), None))


def _from_json_lines(content: list[str], gold: Labelled) -> list[set[int]]:
    posts = labelled_of(json_lines_rows(iter(content), _AS_PREDICTED), _AS_PREDICTED, labels=False).posts
    wanted = _positions(len(posts), gold)
    for position, right in zip(wanted, gold.posts, strict=True):
        if posts[position].text != right.text:
            raise FileFault(
                f"is about {excerpt(posts[position].text)}, but the gold post is {excerpt(right.text)}. "
                "Predict on the gold file, without --mask.",
                f"row {position + 1}",
            )
    return [posts[position].offsets() for position in wanted]


def _submitted(line: str, number: int) -> tuple[str, set[int]]:
    key, tab, cell = line.partition("\t")
    if not tab:
        raise FileFault(
            "should be a number, a tab and a list of offsets, or a JSON object.", f"line {number}"
        )
    try:
        # As in the official scorer, an offset outside its text is merely a wrong prediction.
        return key.strip(), set(map(whole_number, as_list(cell)))
    except FileFault:
        cause = f"{excerpt(cell.strip())} is not a list of offsets, such as [0, 1, 2]."
        raise FileFault(cause, f"line {number}") from None


def _positions(count: int, gold: Labelled) -> list[int]:
    """Which of so many predictions belongs to each gold post."""
    if count == len(gold.ids):
        return gold.rows
    if count != len(gold.posts):
        raise FileFault(f"holds {count:,} predictions for {len(gold.posts):,} gold posts. Give one for each.")
    return list(range(count))
