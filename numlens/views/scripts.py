"""A link as a Python script that computes what its page shows.

Whatever comes from the link enters the script as a literal, through `repr`, and never as code.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from numlens.comparison.prompts import TEMPLATES, Prompt
from numlens.comparison.surrogates import METRICS
from numlens.engine.identity import DEFAULT_MODEL, SECOND_MODEL
from numlens.experiments.edits import Edits, read_neuron
from numlens.subspaces.library import PREPARED
from numlens.subspaces.stored import CUES
from numlens.views.links import Link

_WIDTH = 100


class Code(str):
    """An argument that is written as it stands."""

    def __repr__(self) -> str:
        return str(self)


MODEL, PROMPT = Code("model"), Code("prompt")


def call(function: str, *values: object, **named: object) -> str:
    """The call, without the named arguments that are None or empty."""
    given = {key: value for key, value in named.items() if value not in (None, "", [], {})}
    arguments = [*map(repr, values), *(f"{key}={value!r}" for key, value in given.items())]
    if len(line := f"{function}({', '.join(arguments)})") <= _WIDTH:
        return line
    return "".join([f"{function}(\n", *(f"    {argument},\n" for argument in arguments), ")"])


@dataclass
class Script:
    lines: list[str]
    figures: dict[str, str] = field(default_factory=dict)  # expressions, by the page's names for them


def model_name(link: Link) -> str:
    return link.text("model").strip() or os.environ.get("NUMLENS_MODEL") or DEFAULT_MODEL


def _hardware() -> dict[str, str]:
    """The device and dtype that the app was started with, if any."""
    return {key: value for key in ("device", "dtype") if (value := os.environ.get(f"NUMLENS_{key.upper()}"))}


def load(name: str) -> str:
    return call("numlens.load", name, **_hardware())


def prompt(link: Link, side: str = "") -> str:
    """`side` goes before each name in the link."""
    link = Link(link.page, {key.removeprefix(side): link.query[key] for key in link.query if key.startswith(side)})
    name, examples = link.choice("prompt", [*TEMPLATES, "own template"]), link.flag("examples", True)
    if name in TEMPLATES:
        return call("numlens.Prompt.named", name, examples=examples)
    own = Prompt(
        link.text("template", "max({q1}, {q2}) ="),
        "smaller" if link.choice("polarity", ["larger", "smaller"]) == "smaller" else "larger",
        examples,
        link.text("terminator", "\\n").replace("\\n", "\n"),
    )
    return call("numlens.Prompt", own.template, polarity=own.polarity, examples=examples, terminator=own.terminator)


def _compare(link: Link) -> Script:
    modes = {cue: link.choice(cue, ["keep", "remove", "swap"]) for cue in CUES}
    source = link.text("from_a", "900 km"), link.text("from_b", "2 mm")
    edits = Edits.checked(
        {cue: decades for cue in CUES if (decades := link.number(f"{cue}_shift", 0, -6, 6))},
        [cue for cue in CUES if modes[cue] == "remove"],
        {cue: source for cue in CUES if modes[cue] == "swap"},
        map(read_neuron, link.texts("ablate")),
        link.flag("repair"),
    )
    lines = [f"model = {load(model_name(link))}", f"prompt = {prompt(link)}"]
    lines += [f"a, b = {link.text('a', '110 cm')!r}, {link.text('b', '1.2 m')!r}", ""]
    lines += ["result = numlens.compare(model, a, b, prompt=prompt)"]
    lines += ["print(result.verdict.sentence)", 'print("margin", result.margin)']
    lines += ["for neuron in result.neurons:", '    print(neuron.name, f"{neuron.effect:+.2f}", neuron.label)']
    lines += ["if parts := numlens.margin_parts(result.verdict):", "    print(parts.sentence)"]
    figures = {"lens": "result.view().figures['lens']"}
    if edits:
        changed = call(
            "numlens.compare",
            *map(Code, ("model", "a", "b")),
            prompt=PROMPT,
            shift=edits.shift,
            remove=list(edits.remove),
            swap=edits.swap,
            ablate=list(edits.ablate),
            repair=edits.repair or None,
            subspaces=None if link.text("subspaces") == PREPARED else link.text("subspaces"),
        )
        lines += ["", f"changed = {changed}"]
        lines += ['print("edited", changed.edited.margin)', 'print("control", changed.control.margin)']
        figures = {"lens-control": "changed.view().figures['lens']"}
    if side := link.choice("curve", ["", "first", "second"]):
        lines += [f"curve = numlens.response_curve(model, a, b, {side!r}, prompt=prompt)", "print(curve.sentence)"]
        figures["response-curve"] = "numlens.figures.response_curve(curve)"
    return Script(lines, figures)


def _study(link: Link) -> str:
    name = link.text("study") or Code("numlens.list_studies()[0].name")
    return f"study = {call('numlens.Study.load', name)}  # numlens.sweep makes a new one"


def _behaviour(link: Link) -> Script | None:
    if (view := link.text("view", "results")) == "stump":
        seed = int(link.number("seed", 0, 0, 10**9))
        search = call("numlens.stump", MODEL, link.text("setting", "metric-length"), seed=seed, prompt=PROMPT)
        lines = [
            f"model = {load(model_name(link))}",
            f"prompt = {prompt(link)}",
            "# The search that the page's button starts.",
        ]
        return Script([*lines, f"result = {search}", "print(result.sentence)", 'print(*result.found, sep="\\n")'])
    if view != "results":
        return None
    lines = [_study(link), "result = numlens.Behaviour(study)", "print(result.sentence)", "print(result.by_margin)"]
    drawn = {"margin-bins": "accuracy_by_margin", "cue-grid": "cue_grid", "unit-grid": "unit_grid"}
    drawn["position-bias"] = "position_bias"
    return Script(lines, {name: f"numlens.figures.{function}(result)" for name, function in drawn.items()})


def _surrogates(link: Link) -> Script:
    metrics = {label: name for name, label in METRICS.items()}
    metric = metrics[link.choice("metric", list(metrics))]
    target, boundary = link.choice("target", ["summed", "per-token"]), link.text("subset") == "boundary"
    fitted = call("numlens.surrogates", Code("study"), target, length_control=link.flag("length", True))
    lines = [_study(link), f"result = {fitted}", "print(result.sentence)", f"print(result.table({boundary}))"]
    return Script(lines, {"surrogates": f"numlens.figures.surrogate_fits(result, {metric!r}, {boundary})"})


def _arithmetic(link: Link) -> Script:
    lines = [
        f"model = {load(model_name(link))}",
        f"result = {call('numlens.solve', MODEL, link.text('problem', '226-68='))}",
    ]
    asked = link.text("step")
    step = f"result.steps[{int(asked[:3]) - 1}]" if asked.isdecimal() else "result.telling_step"
    lines += ["print(result.sentence)", f"step = {step}", "print(step.sentence)"]
    return Script(lines, {"digit-lens": "numlens.figures.digit_lens(step)", "votes": "numlens.figures.votes(step)"})


def _scales(link: Link) -> Script | None:
    from numlens.scales.embedding import DEFAULT_EMBEDDER, LISTED_EMBEDDERS

    view = link.choice("scales_view", ["one model", "ranking", "all scales", "by layer"])
    if view == "all scales":
        return None
    name = link.text("scale", "x/10")
    own, frames = name == "your own", link.text("frames").strip()
    levels = link.text("levels", "poor, fair, good, very good, excellent") if own else None
    levels = link.text(name).strip() if name in ("scores", "quantities") else levels
    made = call("numlens.make_scale", None if own else name, levels=levels, frames=frames, topics=link.text("topics"))
    if view == "by layer":
        lines = [f"scale = {made}{'.thinned()' * (not frames)}", f"model = {load(model_name(link))}"]
        lines += ["result = numlens.analyse_layers(model, scale)", "print(result.sentence)", "print(result.table)"]
        layer = int(link.text("at_layer")[:4]) if link.text("at_layer").isdecimal() else "result.peak"
        return Script(lines, {"scale-by-layer": f"numlens.figures.scale_by_layer(result, {layer})"})
    if view == "ranking":
        lines = [f"scale = {made}", f"names = {link.texts('embedders') or list(LISTED_EMBEDDERS)!r}"]
        lines += ["result = numlens.Ranking(numlens.analyse_scale(numlens.load_embedder(n), scale) for n in names)"]
        lines += ["print(result.sentence)", "print(result.table)"]
        return Script(lines, {"scale-ranking": "numlens.figures.scale_ranking(result)"})
    lines = [f"scale = {made}", f"embedder = {call('numlens.load_embedder', link.text('embedder', DEFAULT_EMBEDDER))}"]
    lines += ["result = numlens.analyse_scale(embedder, scale)", "print(result.sentence)"]
    return Script(
        lines, {f"scale-{kind}": f"numlens.figures.scale_{kind}(result)" for kind in ("map", "matrix", "fits")}
    )


def _versus(link: Link) -> Script | None:
    if link.choice("versus_view", ["one pair", "one study"]) == "one study":
        return None
    names = model_name(link), link.text("other_model").strip() or SECOND_MODEL
    lines = [f"a, b = {link.text('a', '110 cm')!r}, {link.text('b', '1.2 m')!r}", f"model = {load(names[0])}"]
    lines += [f"left = numlens.compare(model, a, b, prompt={prompt(link)})"]
    lines += [f"model = {load(names[1])}"] * (names[0] != names[1])
    lines += [f"right = numlens.compare(model, a, b, prompt={prompt(link, 'other_')})"]
    lines += ["result = numlens.versus(left, right)", "print(result.sentence)", "print(result.rows)"]
    return Script(lines, {"both-lenses": "numlens.figures.versus_lens(result)"})


def _tour(link: Link) -> Script:
    from numlens.experiments.tour_edits import DECADES, PAIRS
    from numlens.present.story.others import ASKED
    from numlens.present.story.steps import DIAL, STEPS

    name = STEPS[link.position("step", len(STEPS)) - 1]
    chosen: list[object] = []
    if name == "dial":
        chosen = [
            link.choice("cue", CUES),
            next((one for one in DECADES if f"{one:+d}" == link.text("decades")), DIAL[1]),
        ]
    elif name == "other":
        study = link.choice("other", list(ASKED))
        chosen = [study, link.text(f"tour_{study}", ASKED[study])]
    tour = call("numlens.Tour", MODEL, link.text("tour_a", PAIRS[0][0]), link.text("tour_b", PAIRS[0][1]))
    lines = [f"model = {load(model_name(link))}  # or None, for the recorded results", f"tour = {tour}"]
    lines += [f"step = {call(f'tour.{name}', *chosen)}", "print(step.sentence)", "print(step.origin)"]
    return Script([*lines, "figures = step.view().figures"])


def _whole_page(link: Link) -> Script:
    """For a view that no single call computes: it runs the page itself, without a browser."""
    model = Code(load(model_name(link))) if _hardware() else model_name(link)
    lines = ["# Without its models, a page gives recorded results. `numlens prepare --all` downloads them."]
    lines += [f"view = {call('numlens.open_view', str(link), model=model)}"]
    lines += ['print(view.sentence or "This view has no result without its models.", *view.problems, sep="\\n")']
    lines += ['print(*view.origins, sep="\\n")', "for name, table in view.tables.items():"]
    return Script([*lines, '    print(name, table, sep="\\n")', "figures = view.figures"])


_WRITERS: dict[str, Callable[[Link], Script | None]] = {
    "Compare": _compare,
    "Behaviour": _behaviour,
    "Surrogates": _surrogates,
    "Arithmetic": _arithmetic,
    "Scales": _scales,
    "Tour": _tour,
    "Side by side": _versus,
}


def view_script(link: Link | str) -> str:
    """A script that prints the view's results, and writes its figures as HTML files into the current folder."""
    link = Link.read(link) if isinstance(link, str) else link
    script = (link.page in _WRITERS and _WRITERS[link.page](link)) or _whole_page(link)
    lines = [f'"""The {link.page} page of NumLens."""', "", f"# {link}", "", "import numlens", "", *script.lines]
    if script.figures:
        lines += ["", "figures = {", *(f"    {name!r}: {code}," for name, code in script.figures.items()), "}"]
    if any(line.startswith("figures = ") for line in lines):
        lines += ["for name, figure in figures.items():"]
        lines += [f'    figure.update_layout(template="plotly_white").write_html(f"{link.name}-{{name}}.html")']
    return "\n".join(lines) + "\n"
