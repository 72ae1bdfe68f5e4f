"""`numlens export`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from numlens.cli import options
from numlens.cli.figures import Labels, Width, read_labels
from numlens.cli.output import note, print_json
from numlens.errors import InputError
from numlens.views.links import Link

if TYPE_CHECKING:
    from numlens.views.view import View

_PAGES = (".html", ".htm")
_FIGURES = (".pdf", ".svg", ".png")


def export(
    link: Annotated[str, Argument(help="A page's address, in quotes, such as '/?a=110+cm&b=1.2+m'; or a saved talk.")],
    out: Annotated[
        list[Path] | None,
        Option("--out", "-o", help="A .html, .py, .tex, .pdf, .svg or .png file, or several."),
    ] = None,
    model: Annotated[str | None, Option(help="A model's name or folder, in place of the link's.")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    again: Annotated[
        bool, Option("--again", help="Replace a file of that name. By default it is kept beside.")
    ] = False,
    transformer_lens: Annotated[
        bool, Option("--transformer-lens", help="For Compare: a script whose passes TransformerLens runs.")
    ] = False,
    figure: Annotated[str | None, Option(help="The figure for a .pdf, .svg or .png. By default the first.")] = None,
    width: Width = "column",
    label: Labels = None,
    as_json: options.Json = False,
) -> None:
    """Write a view as HTML, a Python script, LaTeX tables or a paper's figure. Without --out, print the script."""
    from numlens.analyses.export.links import open_view, view_script
    from numlens.analyses.talk.talks import Talk
    from numlens.core import files

    paths = out or []
    endings = [path.suffix.lower() for path in paths]
    is_talk = link.lower().endswith(".json") and "?" not in link
    if is_talk and not (endings and set(endings) <= set(_PAGES)):
        raise InputError("Give --out a file that ends in .html.")
    if not set(endings) <= {*_PAGES, *_FIGURES, ".py", ".tex"}:
        raise InputError("Give --out a file that ends in .html, .py, .tex, .pdf, .svg or .png.")
    labels = read_labels(label)
    targets = [files.require_new(path, again=True) for path in paths]
    for name, value in (("DEVICE", device), ("DTYPE", dtype)):
        if value:
            os.environ[f"NUMLENS_{name}"] = value

    printed: dict[str, object] = {"files": [str(path) for path in paths]}
    script = ""
    contents: dict[str, bytes] = {}
    if is_talk:
        contents = dict.fromkeys(endings, Talk.load(link).html().encode())
    else:
        page = Link.read(link).choosing(model=model) if model else Link.read(link)
        script = view_script(page, transformer_lens)
        printed["script"] = script
        contents[".py"] = script.encode()
        view_endings = set(endings) - {".py"}
        if as_json or view_endings:
            note(f"Computing the {page.page} page…")
            view = open_view(page)
            for message in view.problems:
                note(message)
            printed |= view.to_dict()
            contents |= {ending: _written(view, ending, figure, width, labels) for ending in view_endings}

    for path, ending in zip(targets, endings, strict=True):
        if again:
            files.write(path, contents[ending])
            continue
        earlier = files.write_keeping(path, contents[ending])
        if earlier:
            note(f"The earlier {path.name} is kept as {earlier.name}.")
    if as_json:
        print_json(printed)
    else:
        print("\n".join(map(str, paths)) or script.rstrip())


def _written(view: "View", ending: str, figure: str | None, width: str, labels: dict[str, str]) -> bytes:
    from numlens.views.paper import figure_bytes

    if ending in _PAGES:
        return view.html().encode()
    if ending == ".tex":
        return view.latex().encode()
    name = figure or next(iter(view.figures), None)
    if name not in view.figures:
        raise InputError(f"This view has no such figure. It has: {', '.join(view.figures) or 'none'}.")
    return figure_bytes(view.figures[name], ending.lstrip("."), width, labels=labels)
