"""`numlens export`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from numlens.cli import options
from numlens.cli.output import note, print_json
from numlens.errors import InputError
from numlens.views.links import Link


def export(
    link: Annotated[str, Argument(help="A page's address, in quotes, such as '/?a=110+cm&b=1.2+m'; or a saved talk.")],
    out: Annotated[
        list[Path] | None, Option("--out", "-o", help="A .html, .py or .tex file to write. Repeat it for more.")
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
    as_json: options.Json = False,
) -> None:
    """Write a view as one HTML file, as a Python script, or as LaTeX tables. Without --out, print the script."""
    from numlens.analyses.export.links import view_script
    from numlens.analyses.talk.talks import Talk
    from numlens.core import files

    paths, talk = out or [], link.lower().endswith(".json") and "?" not in link
    kinds = (".html", ".htm") if talk else (".html", ".htm", ".py", ".tex")
    if (talk and not paths) or any(path.suffix.lower() not in kinds for path in paths):
        raise InputError(f"Give --out a file that ends in .html{'' if talk else ', .py or .tex'}.")
    targets = [files.require_new(path, again=True) for path in paths]
    os.environ.update({f"NUMLENS_{name}": value for name, value in (("DEVICE", device), ("DTYPE", dtype)) if value})
    found: dict[str, object] = {"files": [str(path) for path in paths]}
    script = html = tables = ""
    if talk:
        html = Talk.load(link).html()
    else:
        asked = Link.read(link).choosing(model=model) if model else Link.read(link)
        found["script"] = script = view_script(asked, transformer_lens)
        if as_json or any(path.suffix.lower() != ".py" for path in paths):
            from numlens.analyses.export.links import open_view

            note(f"Computing the {asked.page} page…")
            view = open_view(asked)
            for message in view.problems:
                note(message)
            html, found = view.html(), found | view.to_dict()
            tables = view.latex() if any(path.suffix.lower() == ".tex" for path in paths) else ""
    for path in targets:
        data = {".py": script, ".tex": tables}.get(path.suffix.lower(), html).encode()
        if aside := (files.write if again else files.write_keeping)(path, data):
            note(f"The earlier {path.name} is kept as {aside.name}.")
    if as_json:
        print_json(found)
    else:
        print("\n".join(map(str, paths)) or script.rstrip())
