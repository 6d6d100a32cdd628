"""One page on which models mark a comment as it is typed. Nothing that is typed is kept."""

import threading
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from bertoxic.core.spans import Post
from bertoxic.detector import Detector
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


class NamedModel(NamedTuple):
    name: str
    remark: str
    detector: Detector


class Differences(NamedTuple):
    file: str
    total: int
    posts: list[Sequence[Post]]
    """Each post on which the models differ, as each of them marks it."""


class _Typed(BaseModel):
    text: str = Field(max_length=MAX_CHARACTERS)
    thresholds: list[Annotated[float, Field(gt=0, le=1)] | None]
    """One for each model. None is the model's own."""


def try_app(models: Sequence[NamedModel], differences: Differences | None = None) -> ASGIApp:
    one_at_a_time = threading.Lock()

    def page(request: Request) -> Response:
        number = request.query_params.get("page", "")
        first = POSTS_ON_A_PAGE * max(int(number[:9]) - 1 if number.isdecimal() else 0, 0)
        return HTMLResponse(
            _render("try.html", models=models, differences=differences, first=first), 200, HEADERS
        )

    def script(request: Request) -> Response:
        return Response(_render("try.js.j2"), 200, HEADERS, "text/javascript")

    def mark(model: NamedModel, text: str, threshold: float | None) -> str:
        with one_at_a_time:
            [post], [words] = model.detector.predict([text], threshold), model.detector.words([text])
        return _render("marked.html", post=post, words=words.spans)

    async def marks(request: Request) -> Response:
        if int(request.headers.get("content-length", MAX_BYTES)) >= MAX_BYTES:
            return PlainTextResponse(TOO_LONG, 413, HEADERS)
        try:
            typed = _Typed.model_validate_json(await request.body())
            asked = list(zip(models, typed.thresholds, strict=True))
        except ValueError as error:
            if isinstance(error, ValidationError) and error.errors()[0]["type"] == "string_too_long":
                return PlainTextResponse(TOO_LONG, 413, HEADERS)
            return PlainTextResponse("Send a text, and a threshold for each model.", 400, HEADERS)
        found = [await run_in_threadpool(mark, model, typed.text, threshold) for model, threshold in asked]
        return JSONResponse(found, 200, HEADERS)

    routes = [Route("/", page), Route("/try.js", script), Route("/marks", marks, methods=["POST"])]
    return _for_own_page(Starlette(routes=routes))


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


def _pieces(post: Post, start: int, end: int) -> list[tuple[str, bool]]:
    """That part of the post, cut at the ends of its spans, and whether each piece is marked."""
    inside = [span for span in post.spans if span.start < end and span.end > start]
    cuts = [start, *(cut for span in inside for cut in (max(span.start, start), min(span.end, end))), end]
    pieces = [(post.text[cuts[at] : cuts[at + 1]], at % 2 == 1) for at in range(len(cuts) - 1)]
    return [piece for piece in pieces if piece[0]]
