"""Freeze what the manual of release 17f4315 shows of its Python names, flags, results and JSON.

    git worktree add --detach ../release 17f4315 && cd ../release
    PYTHONPATH=. python PATH/TO/tests/released/make_surface.py

This runs with that release's code. It narrows keys.json and attributes.json, which make.py writes in full.
"""

import json
import re
import runpy
from pathlib import Path

import numlens.figures

HERE = Path(__file__).parent
surface = runpy.run_path(str(HERE / "surface.py"))
RELEASE = Path(numlens.__file__).parents[1]


def shown_code():
    """For each page of the users' manual and each notebook, all that it sets as code."""
    pages = [RELEASE / "README.md", *(page for page in RELEASE.glob("docs/*.md") if page.stem != "architecture")]
    code = ["\n".join(re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.S)) for page in pages]
    for notebook in RELEASE.glob("examples/*.ipynb"):
        cells = json.loads(notebook.read_text())["cells"]
        code.append("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    return code


CODE = shown_code()
WORDS = [set(re.findall(r"\w+", code)) for code in CODE]


def is_shown(dotted):
    """Whether one page shows every part of a name, or of the path to a key."""
    parts = set(re.findall(r"\w+", dotted))
    return any(parts <= words for words in WORDS)


def shown_names():
    """A class keeps its parameters only if the manual calls it."""
    names = {}
    for name, parameters in surface["public_names"]().items():
        if is_shown(name):
            is_class = name[0].isupper() and "." not in name
            is_called = any(f"{name}(" in code for code in CODE)
            names[name] = parameters if is_called or not is_class else None
    return names


def shown_attributes():
    """Of each result, and of what the manual reaches from it."""
    attributes = {}
    for expression, names in read("attributes").items():
        reached = re.sub(r"\[0\]", "", expression.rpartition(")")[2])
        shown = [name for name in names if is_shown(f"{reached}.{name}")]
        if shown:
            attributes[expression] = shown
    return attributes


def shown_keys():
    """The manual lists the outer keys of a command's JSON."""
    return {
        command: [path for path in paths if path.count(".") == 1 and is_shown(path)]
        for command, paths in read("keys").items()
    }


def read(name):
    return json.loads((HERE / f"{name}.json").read_text())


if __name__ == "__main__":
    surface["write"]("names", shown_names())
    surface["write"]("flags", surface["command_line"]())  # the manual refers to --help for them
    surface["write"]("attributes", shown_attributes())
    surface["write"]("keys", shown_keys())
