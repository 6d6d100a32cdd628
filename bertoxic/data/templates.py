"""Near duplicates: posts from one template, such as spam that differs only in a name and a number."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, count
from zlib import crc32

import numpy as np

from bertoxic.core.spans import Post
from bertoxic.data.hashes import post_key, text_hash

# Two posts are linked if they share this many words, and this part of all their words (Jaccard).
MIN_SHARED, MIN_JACCARD = 6, 0.6
# Two posts can be alike by chance.
MIN_POSTS = 3
# A harmless template with more of the posts is a lasting part of the stream, which every split should have.
ROUTINE_SHARE = 0.2
# Fewer different toxic posts cannot fill train, dev and the holdout.
MIN_TEMPLATES = 10
# MinHash. It finds all but one in a hundred of the weakest links, and a template has many links.
BANDS, ROWS = 20, 3
PAIRS_AT_ONCE = 50_000

_VARIABLE = re.compile(r"https?://\S+|@\w+|\b\w*\d\w*")
# A character is a word in the scripts that have no spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\s!-/:-@\[-`{-~\u2000-\u206f\u3000-\u303f]+")


def find_templates(posts: Sequence[Post]) -> dict[str, str]:
    """For the key of each post that has a template, a name that depends on the template's own words alone.

    So a template keeps its place among the splits, in whatever order its posts come, and however many.
    """
    texts = {post_key(text): text for text in sorted({post.text for post in posts})}
    ids = defaultdict[str, int](count().__next__)
    words = {
        key: [ids[word] for word in own]
        for key, text in texts.items()
        if len(own := _words(text)) >= MIN_SHARED
    }
    vocabulary = list(ids)
    groups = defaultdict(list)
    for key, group in zip(words, _link(list(words.values()), vocabulary) if words else [], strict=True):
        groups[group].append(key)
    names: dict[str, str] = {}
    toxic = {post.text for post in posts if post.spans}
    for keys in groups.values():
        is_routine = len(keys) > ROUTINE_SHARE * len(texts) and toxic.isdisjoint(map(texts.get, keys))
        if len(keys) < MIN_POSTS or is_routine:
            continue
        counts = Counter(word for key in keys for word in words[key])
        most = max(counts.values())
        fixed = [vocabulary[word] for word, uses in counts.items() if uses > 0.75 * most]
        # Only the longest, so that a word which is nearly fixed seldom changes the name.
        names |= dict.fromkeys(keys, " ".join(sorted(fixed, key=lambda word: (-len(word), word))[:4]))
    return names


def templates_to_split_by(posts: Sequence[Post]) -> dict[str, str]:
    names = find_templates(posts)
    toxic = {post_key(post.text) for post in posts if post.spans} if names else set()
    if (different := len({names.get(key, key) for key in toxic})) < MIN_TEMPLATES <= len(toxic):
        logging.getLogger(__name__).warning(
            "The toxic posts come from %d template(s), too few to hold any out. "
            "So the scores hold only for further posts of those templates.",
            different,
        )
        return {}
    return names


def groups_of(posts: Sequence[Post]) -> list[str]:
    """For each post, its template or else its key. The posts of a group are one piece of evidence."""
    names = find_templates(posts)
    return [names.get(key, key) for key in (post_key(post.text) for post in posts)]


def _words(text: str) -> set[str]:
    """All numbers, links and handles are alike. They count as three words, being the sign of a template."""
    return set(_WORD.findall(_VARIABLE.sub(" 0 1 2 ", unicodedata.normalize("NFKC", text).casefold())))


def _link(posts: Sequence[list[int]], vocabulary: Sequence[str]) -> list[int]:
    """The connected component of each post, which is given as the ids of its words."""
    from scipy.sparse import coo_array, csr_array
    from scipy.sparse.csgraph import connected_components

    ids, edges = np.fromiter(chain.from_iterable(posts), np.int32), np.cumsum([0, *map(len, posts)])
    hashes = np.array([crc32(word.encode(errors="replace")) for word in vocabulary], np.uint64)[ids]
    candidates = []
    for band in range(BANDS):
        factors = [np.uint64(text_hash(f"{band} {row}") | 1) for row in range(ROWS)]
        signatures = np.sum([np.minimum.reduceat(hashes * factor, edges[:-1]) for factor in factors], axis=0)
        order = np.argsort(signatures, kind="stable")
        [same] = np.nonzero(np.diff(signatures[order]) == 0)
        candidates.append(order[same] * len(posts) + order[same + 1])
    pairs = np.stack(np.divmod(np.unique(np.concatenate(candidates)), len(posts)))
    bags = csr_array((np.ones(len(ids), bool), ids, edges)).sorted_indices()
    batches = np.array_split(pairs, 1 + pairs.shape[1] // PAIRS_AT_ONCE, axis=1)
    shared = np.concatenate([(bags[first] * bags[second]).sum(axis=1) for first, second in batches])
    union = np.diff(edges)[pairs].sum(axis=0) - shared
    links = pairs[:, (shared >= MIN_SHARED) & (shared >= MIN_JACCARD * union)]
    graph = coo_array((np.ones(links.shape[1]), links), shape=(len(posts),) * 2)
    return connected_components(graph, directed=False)[1].tolist()
