"""Several annotators' spans for one post: whose count, and what they agree on."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bertoxic.core.soft_labels import share_of, vote_shares
from bertoxic.core.spans import Agreement, Span, merge_spans
from bertoxic.data.files.cells import items_of, parsed
from bertoxic.data.files.entries import Entry
from bertoxic.data.files.nesting import follow
from bertoxic.data.files.shapes import written_spans
from bertoxic.data.files.tools import SUGGESTION


def votes_of(post: Sequence[Entry]) -> list[tuple[Span, ...]]:
    """The spans of each annotator who looked for some."""
    if len(post) == 1:
        return post[0].spans
    votes: defaultdict[object, list[Span]] = defaultdict(list)
    for entry in post:
        for number, spans in enumerate(entry.spans):
            votes[entry.position if entry.annotator is None else entry.annotator, number] += spans
    return list(map(merge_spans, votes.values()))


def agreed_spans(text: str, votes: Sequence[tuple[Span, ...]], agreement: Agreement) -> tuple[Span, ...]:
    """As in SemEval, a majority is more than half."""
    if len(votes) < 2:
        return votes[0] if votes else ()
    needed = 0.5 if agreement == "majority" else 0
    return merge_spans(Span(s.start, s.end) for s in vote_shares(text, votes) if share_of(s) > needed)


def inactive_members(posts: Sequence[Sequence[Entry]]) -> set[str]:
    """The members of a doccano project whose empty rows say nothing.

    Each member's file lists every post, also those that they never opened. Someone who marked fewer than
    half of the posts in their file that others marked has not read them all.
    """
    balance: Counter[str] = Counter()
    for post in posts:
        for entry in post:
            if entry.row.member and any(any(other.spans) for other in post if other is not entry):
                balance[entry.row.member] += 1 if any(entry.spans) else -1
    return {member for member, count in balance.items() if count < 0}


def unreviewed(entries: Sequence[Entry]) -> Iterator[Entry]:
    """The rows from `data suggest` that show no sign of a person having read them.

    doccano gives the suggested spans to whoever imported them, and an empty row to every other member.
    It shows the posts in order, so a person has read a batch as far as their last change.
    """
    batches: defaultdict[str, defaultdict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        if isinstance(parsed(entry.cells.get(SUGGESTION)), dict):
            batches[str(follow(entry.cells, f"{SUGGESTION}.batch"))][entry.row.member].append(entry)
    for batch, members in batches.items():
        marked = {m: [at for at, e in enumerate(rows) if any(e.lists)] for m, rows in members.items()}
        changed = {m: [at for at, e in enumerate(rows) if _is_changed(e)] for m, rows in members.items()}
        active = [member for member in members if marked[member]]
        importer = max(active, key=lambda m: len(set(marked[m]) - set(changed[m])), default=None)
        size = str(max(map(len, members.values()))) if len(members) > 1 else batch.partition(" ")[0]
        for member, rows in members.items():
            read: Sequence[int] = changed[member] if member == importer else ()
            if member in active and (member != importer or (read and len(active) == 1)):
                # The only one with spans may or may not be the one who imported them.
                last = min(marked[member][-1], read[-1] if read else len(rows))
                is_ahead = all(marked[member][0] <= marked[m][0] for m in active if m != importer)
                # An export of only the approved posts lacks the others.
                is_approved = size.isdecimal() and len(rows) < int(size)
                read = (
                    range(len(rows)) if is_approved else range(0 if is_ahead else marked[member][0], last + 1)
                )
            yield from (entry for at, entry in enumerate(rows) if at not in read)


def _is_changed(entry: Entry) -> bool:
    suggested = [
        tuple(each[:2]) for each in items_of(follow(entry.cells, f"{SUGGESTION}.label")) if type(each) is list
    ]
    return sorted((s.start, s.end) for own in entry.lists for s in written_spans(own, "pairs")) != suggested
