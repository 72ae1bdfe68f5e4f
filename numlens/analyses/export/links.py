"""From any link to its page's view and script. A page's presenter is `analyses/NAME/page.py`."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from numlens.errors import InputError
from numlens.views.links import Link
from numlens.views.presenter import Models, Presenter
from numlens.views.view import View

if TYPE_CHECKING:
    from numlens.engine.model import Model


def presenter_of(link: Link) -> Presenter[Any, Any]:
    presenter: Presenter[Any, Any] = import_module(f"numlens.analyses.{link.name}.page").PRESENTER
    return presenter


def open_view(link: Link | str, model: "Model | str | None" = None) -> View:
    """What the page at this link shows. Like a link in a browser, it starts no download and no job.

    `model` takes the place of the link's. One that is not on this machine leaves the recorded results, marked so.
    """
    link = Link.read(link) if isinstance(link, str) else link
    models = Models()
    if isinstance(model, str):
        link = link.choosing(model=model)
    elif model is not None:
        link = link.choosing(model=model.called)
        models = Models(model)
    presenter = presenter_of(link)
    return replace(presenter.show(presenter.options.read(link), models), link=link)


def view_script(link: Link | str, transformer_lens: bool = False) -> str:
    """A script that prints the view's results, and writes its figures as HTML files into the current folder.

    With `transformer_lens`, a script for the Compare page that runs the passes there, to go on from.
    """
    link = Link.read(link) if isinstance(link, str) else link
    presenter = presenter_of(link)
    opening = f'"""The {link.page} page of NumLens."""\n\n# {link}\n\nimport numlens\n'
    if transformer_lens:
        if presenter.bridge_script is None:
            raise InputError(f"The {link.page} page has no TransformerLens script. The Compare page has one.")
        return "\n".join([opening, *presenter.bridge_script(presenter.options.read(link))]) + "\n"
    lines = [
        opening,
        *presenter.script(presenter.options.read(link)),
        "\nprint(view)",
        "figures = view.figures",
        "for name, figure in figures.items():",
        f'    figure.update_layout(template="plotly_white").write_html(f"{link.name}-{{name}}.html")',
    ]
    return "\n".join(lines) + "\n"
