"""Print the reference of the pages' links, from the options that read them. `make docs` runs this."""

import inspect
import re
from typing import Any

from numlens.analyses.export.links import presenter_of
from numlens.views.links import FILES, Link
from numlens.views.options import Options

_INTRODUCTION = """# Links

A link is a page's path and some of these keys, as in `/?a=900+cm&b=2+m&unit_shift=2`. A key that is left out has its
default, except in a link without any key: `/` then opens on a pair that the model gets wrong, and `/behaviour` on the
tipping points. Keys that several pages share come first.
"""
_PLAIN_TYPES = {"boolean": "`true`, `false`", "integer": "A whole number", "number": "A number", "string": "Text"}


def values(schema: dict[str, Any]) -> str:
    """What a key takes, from its JSON schema."""
    if "anyOf" in schema:
        return values(schema["anyOf"][0])  # the other is null
    if "items" in schema:
        return f"{values(schema['items'])}; may be repeated"
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    plain = _PLAIN_TYPES[schema["type"]]
    low = schema.get("minimum", schema.get("ge"))  # pydantic writes "ge" and "le" for a `Limit`
    high = schema.get("maximum", schema.get("le"))
    return plain if low is None or high is None else f"{plain} from {low:,} to {high:,}"


def written(default: object) -> str:
    """As a link would have it."""
    if isinstance(default, tuple):
        return ", ".join(map(written, default))
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    return "" if default in (None, "") else f"`{default}`"


def comment(owner: type, key: str) -> str:
    """The comment at the end of a field's line."""
    match = re.search(rf"^    {key}: .*?(?:  # type: ignore\S*)?(?:  # (.*))?$", inspect.getsource(owner), re.MULTILINE)
    return (match[1] or "") if match else ""


def owner_of(options: type[Options], key: str) -> type:
    return next(owner for owner in options.__mro__ if key in inspect.get_annotations(owner))


def table(options: type[Options], keys: list[str]) -> str:
    schemas = options.model_json_schema()["properties"]
    lines = ["| Key | Values | Default | Note |", "|---|---|---|---|"]
    for key in keys:
        default = written(options.model_fields[key].default)
        lines.append(f"| `{key}` | {values(schemas[key])} | {default} | {comment(owner_of(options, key), key)} |")
    return "\n".join(lines)


def main() -> None:
    pages = {title: presenter_of(Link.to(title)).options for title in FILES}
    #: For each class that declares keys, the pages that take them.
    takers: dict[type, list[str]] = {}
    for title, options in pages.items():
        for owner in dict.fromkeys(owner_of(options, key) for key in options.model_fields):
            takers.setdefault(owner, []).append(title)
    shared = [owner for owner, titles in takers.items() if len(titles) > 1]

    print(_INTRODUCTION)
    for owner in shared:
        options = pages[takers[owner][0]]
        keys = [key for key in options.model_fields if owner_of(options, key) is owner]
        subject = owner.__name__.removesuffix("Options").lower()
        print(f"## Keys for the {subject}\n\nOn {', '.join(takers[owner])}.\n\n{table(options, keys)}\n")
    for title, options in pages.items():
        keys = [key for key in options.model_fields if owner_of(options, key) not in shared]
        print(f"## {title}\n\nAt `{Link.to(title)}`.\n\n{table(options, keys)}\n")


if __name__ == "__main__":
    main()
