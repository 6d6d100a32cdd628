"""Check a user's models, losses and augmentations before any compute, and run the augmentations."""

from collections.abc import Iterable, Sequence

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post, Span, merge_spans
from bertoxic.data.hashes import text_hash
from bertoxic.models.tagger import Tagger
from bertoxic.models.word_adapter import SEE_GUIDE, check_word_model, misfit
from bertoxic.recipe.plugins import Plugin, is_plugin, seeded
from bertoxic.recipe.schema import Recipe, own_settings
from bertoxic.recipe.variants import ENSEMBLE, KIND, variant
from bertoxic.training.inputs import Inputs, Possible, operations_in


def check_plugins(inputs: Inputs, possible: Possible) -> None:
    with_spans = next(([post] for post in inputs.splits.train if post.offsets()), [])
    for name in possible(KIND):
        if not (kind := variant(name)).network:
            check_word_model(inputs.plugin(str(kind.model)))
            if not with_spans and not kind.is_baseline:
                raise BertoxicError(f"{name} needs spans, and the posts have none. Choose another {KIND}.")
    for name in filter(is_plugin, possible(ENSEMBLE)):
        with inputs.plugin(name).imported() as found:
            if not (isinstance(found, type) and issubclass(found, Tagger)) or misfit(found.loss, 0, 0):
                raise BertoxicError(
                    f"{name} is no method: {ENSEMBLE} takes a subclass of bertoxic.models.Tagger with the "
                    f"staticmethod loss(logits, targets), and {KIND} takes a whole model. {SEE_GUIDE}"
                )
    for name in filter(is_plugin, operations_in(possible)):
        augmented(inputs.plugin(name), with_spans, 0)


def check_options(inputs: Inputs, recipe: Recipe) -> None:
    if not (kind := variant(recipe.model.kind)).network:
        check_word_model(inputs.plugin(str(kind.model)), own_settings(recipe))


def augmented(plugin: Plugin, posts: Sequence[Post], seed: int) -> list[list[Post]]:
    """What the function makes of each post. That depends on the seed, and not on the other posts."""
    with plugin.imported() as function:
        if misfit(function, Post("")):
            raise BertoxicError(
                f"{plugin.name} is no augmentation, which is a function of one post. {SEE_GUIDE}"
            )
        copies = []
        for post in posts:
            with seeded((seed + text_hash(post.text)) % 2**32):
                made = function(post)
                copies.append(
                    [_checked(plugin, each) for each in (made if isinstance(made, Iterable) else [made])]
                )
    return copies


def _checked(plugin: Plugin, post: object) -> Post:
    if not isinstance(post, Post) or not isinstance(post.text, str):
        raise BertoxicError(f"{plugin.name} gave {post!r:.60}, not a list of bertoxic.Post. {SEE_GUIDE}")
    for span in post.spans:
        if not isinstance(span, Span) or not 0 <= span.start <= span.end <= len(post.text):
            raise BertoxicError(
                f"{plugin.name} gave {span!r} for a text of {len(post.text)} characters. "
                "Give each post spans (bertoxic.Span) that lie in its own text."
            )
    return Post(post.text, merge_spans(post.spans))
