"""One page on which models mark a comment as it is typed. Nothing that is typed is kept."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated, Any

import regex
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post, Span
from bertoxic.detector import Detector, phrases_in
from search.ui.lineup import PREDICTING, LiveLineup
from search.ui.loopback import HOST

MAX_CHARACTERS = 20_000
# JSON spends up to 12 bytes on a character.
MAX_BYTES = 13 * MAX_CHARACTERS
POSTS_ON_A_PAGE = 100
TOO_LONG = f"The comment is over the limit of {MAX_CHARACTERS:,} characters. Shorten it."
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
}
_TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader("search.ui"), PackageLoader("search.report")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


class _Typed(BaseModel):
    text: str = Field(max_length=MAX_CHARACTERS)
    thresholds: dict[str, Annotated[float, Field(gt=0, le=1)]]
    """By model. One that is left out keeps its own."""


def try_app(lineup: LiveLineup, file: str | None) -> ASGIApp:
    def page(request: Request) -> Response:
        """Its script asks for it again every few seconds, and so learns of a new champion."""
        number, problem = request.query_params.get("page", ""), ""
        try:
            lineup.refresh()
        except BertoxicError as error:
            problem = str(error)
        models, total = lineup.current, len(lineup.texts)
        last = max(len(models.differences) - 1, 0) // POSTS_ON_A_PAGE
        first = POSTS_ON_A_PAGE * min(max(int(number[:9]) - 1 if number.isdecimal() else 0, 0), last)
        html = _render("try.html", models=models, file=file, total=total, first=first, stale=problem)
        return HTMLResponse(html, 200, HEADERS)

    def script(request: Request) -> Response:
        return Response(_render("try.js"), 200, HEADERS, "text/javascript")

    async def marks(request: Request) -> Response:
        if int(request.headers.get("content-length", MAX_BYTES)) >= MAX_BYTES:
            return PlainTextResponse(TOO_LONG, 413, HEADERS)
        try:
            typed = _Typed.model_validate_json(await request.body())
        except ValidationError as error:
            if error.errors()[0]["type"] == "string_too_long":
                return PlainTextResponse(TOO_LONG, 413, HEADERS)
            return PlainTextResponse("Send a text, and thresholds over 0 and up to 1.", 400, HEADERS)
        found = {
            name: await run_in_threadpool(_marked, detector, typed.text, typed.thresholds.get(name))
            for name, detector in lineup.current.detectors.items()
        }
        return JSONResponse(found, 200, HEADERS)

    routes = [Route("/", page), Route("/try.js", script), Route("/marks", marks, methods=["POST"])]
    return _for_own_page(Starlette(routes=routes))


def _marked(detector: Detector, text: str, threshold: float | None) -> str:
    with PREDICTING:
        [post], [words] = detector.predict([text], threshold), detector.words([text])
        allowed, denied = phrases_in(detector, text)
    return _render("marked.html", post=post, words=words.spans, allowed=allowed, denied=denied)


def _for_own_page(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, site = headers.get("host", ""), headers.get("sec-fetch-site", "none")
        follows_link = scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
        is_own = (
            # Another site can point a name of its own at this address.
            host.partition(":")[0] in {HOST, "localhost"}
            and headers.get("origin", f"http://{host}") == f"http://{host}"
            and (site in {"none", "same-origin"} or follows_link)
        )
        refusal = PlainTextResponse("Only this page, on this machine, is answered.", 403)
        await (app if is_own else refusal)(scope, receive, send)

    return guarded


def _render(name: str, **values: Any) -> str:
    values |= {"pieces": _pieces, "limit": MAX_CHARACTERS, "on_a_page": POSTS_ON_A_PAGE}
    # A file's post may hold a lone surrogate, which UTF-8 cannot.
    return _TEMPLATES.get_template(name).render(values).encode(errors="replace").decode()


def _pieces(post: Post, words: Sequence[Span] = ()) -> Iterator[tuple[float | None, list[tuple[str, bool]]]]:
    """Each word with its score, and each gap with None, in parts that are marked or not.

    No cut falls within a grapheme cluster, such as a joined emoji, which a model may read as several words.
    """
    marked = post.offsets()
    word_at = {offset: word for word in words for offset in range(word.start, word.end)}
    all_clusters = (range(*found.span()) for found in regex.finditer(r"\X", post.text))
    for word, own in groupby(all_clusters, lambda cluster: word_at.get(cluster.start)):
        clusters, parts = list(own), []
        for is_marked, run in groupby(clusters, lambda cluster: not marked.isdisjoint(cluster)):
            parts.append(("".join(post.text[each.start : each.stop] for each in run), is_marked))
        scores = (word_at[at].score or 0 for cluster in clusters for at in cluster if at in word_at)
        yield max(scores) if word else None, parts
