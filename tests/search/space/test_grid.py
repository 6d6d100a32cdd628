"""Spaces that list their recipes, and the vote after a search. No Ray runs here."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertoxic import BertoxicError, Recipe
from bertoxic.recipe.schema import members_of, vote_of
from search.space.space import Space
from search.store.search import Search
from tests.search.searches import Desk, stored_search

LISTED = [
    {"name": "Random", "model.kind": "random"},
    {"name": "Plain"},
    {"name": "EDA", "eda.operations": ["rd"], "eda.alpha": 0.3, "train.epochs": 3},
]
EPOCHS = {"train.epochs": {"choice": [1, 2]}}
MEMBERS = st.fixed_dictionaries(
    {},
    optional={
        "model.encoder": st.sampled_from(["one", "another"]),
        "model.ensemble": st.sampled_from(["late_fusion", "multi_task"]),
        "eda.operations": st.sampled_from([["rd"], ["sr", "rs"]]),
        "eda.alpha": st.just(0.5),
        "train.dropout": st.just(0.2),
        "train.harmless_sentences": st.just(0),
        "train.harmless_noise": st.just(0.3),
        "decoder.kind": st.sampled_from(["auto", "paper"]),
        "decoder.ratio": st.just(0.5),
    },
).map(Recipe.from_keys)


def test_the_paper_space_holds_the_seven_rows_with_the_paper_s_settings():
    space = Space.load("paper")
    rows = {row.name: row.recipe for row in space.grid}
    assert list(rows) == ["Random", "spaCy", "BERToxic", "EDA", "HateXplain", "Multi-task", "Late fusion"]
    assert (space.settings.budget.trials, space.settings.prunes, space.settings.keep) == (7, False, "all")
    for recipe in list(rows.values())[2:]:
        assert (recipe.model.encoder, recipe.decoder.kind) == ("google-bert/bert-base-cased", "paper")
        assert (recipe.data.holdout, recipe.train.harmless_sentences, recipe.train.warmup) == (0, 0, 500)


def test_each_listed_recipe_runs_once_with_each_choice_that_it_heeds_even_across_a_resume(tmp_path):
    search = stored_search(tmp_path, EPOCHS, recipes=LISTED, confirm={"seeds": 0})
    desk = Desk(search)
    desk.finish(first := desk.next_job(), 0.1)
    jobs = [first, *Desk(Search.read(search.folder)).play(lambda job: 0.5)]
    names = [search.space.name_of(job.recipe.to_keys()) for job in jobs]
    assert names == ["Random", "Plain epochs=1", "EDA", "Plain epochs=2"]
    assert (jobs[2].recipe.train.epochs, jobs[2].recipe.eda.alpha) == (3, 0.3)


def test_rows_can_be_picked_and_added_later():
    space = Space.load({"recipes": LISTED}, {"only": "Plain"})
    assert [row.name for row in space.grid] == ["Plain"]
    assert len(space.with_overrides({"only": []}).grid) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"only": "eda"}, "no listed recipe has that name.*EDA"),
        ({"recipes": [*LISTED, {"name": "EDA"}]}, "two recipes are named 'EDA'"),
        ({"recipes": {"name": "EDA"}}, "recipes is a list"),
        ({"recipes": [{"data.holdout": 0}]}, "all trials share their data"),
        ({"recipes": [{"eda.alfa": 0.1}]}, "eda.alpha"),
        ({"space": {"eda.alpha": {"uniform": [0.1, 0.5]}}}, "cannot draw eda.alpha"),
        ({"start_with": [{}]}, "Leave out start_with"),
        ({"vote": 1}, "at least two"),
    ],
)
def test_a_mistake_in_a_grid_is_named(content, message):
    with pytest.raises(BertoxicError, match=message):
        Space.load({"recipes": LISTED} | content)


@settings(max_examples=30)
@given(st.lists(MEMBERS, min_size=2, max_size=4))
def test_a_vote_s_recipe_gives_back_its_members(members):
    stored = Recipe.from_keys(vote_of(members).to_keys())
    assert [member.to_keys() for member in members_of(stored)] == [member.to_keys() for member in members]
