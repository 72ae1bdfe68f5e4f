"""A program that follows the released manual keeps working: its names, arguments, flags, JSON keys and links."""

import importlib
from dataclasses import replace
from operator import attrgetter

import pytest
from released import surface

import numlens
from numlens.analyses.export import links as registry
from numlens.views.links import Link

LINKS = [line for line in (surface.HERE / "links.txt").read_text().splitlines() if not line.startswith("#")]

#: Defaults that have changed on purpose. CHANGELOG.md has the upgrade step of each.
NEW_DEFAULTS = {
    "load": ["name"],
    "recorded_solution": ["model"],
    "find_mending": ["model"],  # the same model, by its hub name
    "Prompt": ["terminator", "opener"],
    "Prompt.named": ["terminator"],
}
#: What has been replaced. CHANGELOG.md has the upgrade step of each.
REMOVED = dict.fromkeys(
    ["response_curve", "figures.response_curve", "build_atlas", "margin_parts", "figures.margin_parts"], "is gone"
)
REMOVED_ATTRIBUTES = ("numlens.list_studies()[0].about", "numlens.list_subspaces()[0].subspaces")
REMOVED_RESULT = 'numlens.margin_parts(numlens.compare(model, "110 cm", "1.2 m").verdict)'


def broken_calls(old, new):
    """The parameters that an old call can no longer give, or leave out, with the same meaning."""
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    broken = [name for name, kind, default in new if default is None and "VAR" not in kind]
    broken = [name for name in broken if name not in {one[0] for one in old}]
    takes_any_keyword = any(kind == "VAR_KEYWORD" for _, kind, _ in new)
    for place, (name, kind, default) in enumerate(old):
        now = by_name.get(name)
        if kind == "KEYWORD_ONLY" and takes_any_keyword and (not now or now[1] == "VAR_KEYWORD"):
            continue
        moved = now and kind == "POSITIONAL_OR_KEYWORD" and now[:2] != (place, kind)
        # None stands for "as it suits the model", which for a released call is the released default.
        if not now or moved or (default is not None and now[2] not in (default, "None")):
            broken.append(name)
    return broken


def test_a_changed_signature_is_seen():
    def old(a, b=1, *, c=2): ...

    changes = {
        (): lambda a, b=1, d=3, *, c=2: 0,
        ("b",): lambda a, d=3, b=1, *, c=2: 0,
        ("c",): lambda a, b=1, *, c=3: 0,
        ("d", "c"): lambda a, b=1, *, d: 0,
    }
    for broken, new in changes.items():
        assert tuple(broken_calls(surface.parameters(old), surface.parameters(new))) == broken


def test_public_names_and_their_parameters(frozen):
    importlib.import_module("numlens.figures")
    faults = {}
    for name, old in frozen["names"].items():
        *owner, last = name.split(".")
        if last not in surface.attribute_names(attrgetter(*owner)(numlens) if owner else numlens):
            faults[name] = "is gone"
        elif old is not None and (broken := broken_calls(old, surface.parameters(attrgetter(name)(numlens)))):
            faults[name] = broken
    assert faults == NEW_DEFAULTS | REMOVED


def test_commands_and_their_flags(frozen):
    today, faults = surface.command_line(), []
    for command, flags in frozen["flags"].items():
        for name, new in today[command].items():
            old = flags.get(name, {"required": False, "choices": []})
            if new["required"] > old["required"] or (new["choices"] and set(old["choices"]) - set(new["choices"])):
                faults.append(f"{command} {name}")
        faults += [f"{command} {name}" for name in flags.keys() - today[command].keys()]
    assert not faults


@pytest.fixture
def small_atlases(monkeypatch):
    """The released atlas is smaller than any preset, and would be built again."""
    from numlens.analyses.arithmetic.task import ArithmeticTask

    monkeypatch.setitem(ArithmeticTask.sizes, "quick", replace(ArithmeticTask.sizes["quick"], **surface.ATLAS))


@pytest.mark.parametrize("command", surface.COMMANDS, ids=lambda command: command.replace(surface.ON, "").strip())
def test_json_keys(command, frozen, released_home, small_atlases):
    asked = command
    if command.startswith("subspaces train"):  # slow, and prints what it saved
        (file,) = (name for name in frozen["contents"] if name.startswith("subspaces/"))
        asked = f"subspaces saved home/{file}"
    if command.startswith("subspaces recorded"):  # of the release's default model
        asked += " --model smollm2"
    assert set(frozen["keys"][command]) - set(surface.printed_keys(asked, released_home)) == set()


def test_the_attributes_of_results(frozen, model, small_atlases):
    missing = []
    for expression, names in frozen["attributes"].items():
        if expression not in (*REMOVED_ATTRIBUTES, REMOVED_RESULT):
            result = eval(expression.replace("build_atlas", "build_catalogue"), {"numlens": numlens, "model": model})
            missing += [f"{expression}.{name}" for name in names if name not in surface.attribute_names(result)]
    assert missing == [*REMOVED_ATTRIBUTES]


@pytest.mark.parametrize("line", LINKS)
def test_links(line, no_models, fresh_home):
    link = Link.read(line.lstrip("* "))
    options = registry.presenter_of(link).options
    assert link.query.keys() - options.model_fields.keys() == set()
    assert options.usable(link)[1] == []
    if line.startswith("*"):
        view = numlens.open_view(link)
        assert (bool(view.sentence), view.problems) == (True, [])
