"""Random and broken links, on every page: a view or one clear message."""

import random
from typing import Literal, get_args, get_origin

import pytest
from presenting import drawn, run_page

import numlens
from numlens.analyses.export.links import presenter_of
from numlens.views.links import FILES, Link

JUNK = ["", " ", "0", "1", "2", "9", "-1", "1e9", "9" * 30, "nan", "2.5", "true", "x", "5 kg", "14.2031", "1-3", "../x"]
JUNK += ["<b>é</b>", "a,b,c", "{q1}", "\0", "x" * 300, "smollm3", "smollm2", "metric-mass"]
VIEW_KEYS = ("view", "step", "task")


def offered(kind):
    if get_origin(kind) is Literal:
        return list(map(str, get_args(kind)))
    return [value for inner in get_args(kind) for value in offered(inner)]


def links(page, count):
    fields, rng = presenter_of(Link(page)).options.model_fields, random.Random(page)
    views = [name for name in fields if name in VIEW_KEYS]
    for _ in range(count):
        query = {name: rng.choices(JUNK, k=rng.choice([1, 1, 2])) for name in rng.choices(list(fields), k=2)}
        for name in [*views, *rng.choices(list(fields), k=3)]:
            if values := offered(fields[name].annotation):
                query.setdefault(name, [rng.choice(values)])
        yield Link(page, query)


@pytest.mark.parametrize("page", FILES)
def test_any_link_gives_a_view_and_a_script_or_a_message(page, no_models, fresh_home):
    for link in links(page, 15):
        try:
            compile(numlens.view_script(link), "exported.py", "exec")
            view = numlens.open_view(link)
        except numlens.NumLensError as error:
            assert len(str(error)) > 15, link
        else:
            assert view.parts or view.problems, link
            assert "unexpectedly" not in " ".join(view.problems), link


@pytest.mark.parametrize("page", FILES)
def test_every_value_on_offer_is_accepted_and_every_view_opens(page, no_models, fresh_home):
    """The random links may be refused. These may not."""
    options = presenter_of(Link(page)).options
    assert numlens.open_view(Link(page)).parts
    for name, field in options.model_fields.items():
        for value in offered(field.annotation):
            link = Link.to(page, **{name: value})
            chosen = getattr(options.read(link), name)
            assert value in map(str, chosen if isinstance(chosen, tuple) else [chosen]), link
            if name in VIEW_KEYS:
                view = numlens.open_view(link)
                assert (bool(view.parts), view.problems) == (True, []), link


@pytest.mark.parametrize("page", FILES)
def test_no_link_breaks_the_page(page, no_models, fresh_home):
    blank = Link(page, {name: [""] for name in presenter_of(Link(page)).options.model_fields if name != "model"})
    for link in [blank, *links(page, 4)]:
        problems = drawn(run_page(link)).problems
        assert "unexpectedly" not in " ".join(problems), link
        assert len(set(problems)) == len(problems), link
