"""The bundled sample in a made-up language, with its spans where they were."""

import codecs
import json

from bertoxic import Post
from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings


def write_posts(path, posts):
    rows = [{"text": post.text, "spans": [[span.start, span.end] for span in post.spans]} for post in posts]
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return str(path)


def write_foreign(path, harmless=0):
    """With that many more posts that have no span."""
    posts = load_posts("sample:train", DataSettings())
    posts += [Post(f"Thanks for answer {number}.") for number in range(harmless)]
    return write_posts(path, [Post(codecs.encode(post.text, "rot13"), post.spans) for post in posts])
