"""Saved and prepared subspaces: the user's own, and those that ship with NumLens."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from numlens.core.store import Entry, Saved, Store, slug
from numlens.engine.fingerprints import is_of
from numlens.engine.identity import hub_name
from numlens.errors import StoredFileError
from numlens.fitted.subspaces import Subspaces
from numlens.prose import counted
from numlens.task import advice
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance, fitted_store

if TYPE_CHECKING:
    from numlens.engine.model import Model


#: What links and commands call the subspaces that `numlens prepare` fitted.
PREPARED = "prepared"


def _entry(subspaces: Subspaces, prefix: str = "") -> Entry:
    about = subspaces.about
    title = f"{prefix}{about.hypothesis}, layer {about.layer}, rank {subspaces.total_rank}"
    return about.made_for.entry(title, f"{counted(about.pairs, 'pair')}, {counted(about.steps, 'step')}")


SUBSPACES = Store("subspaces file", "subspaces", "{}.safetensors", Subspaces.load, _entry)
PREPARED_SUBSPACES = fitted_store(
    "prepared subspaces file", "subspaces", "safetensors", Subspaces.load, partial(_entry, prefix=f"{PREPARED}: ")
)


def name_of(subspaces: Subspaces) -> str:
    about = subspaces.about
    return f"{slug(about.hypothesis, 'own', 30)}-layer{about.layer}-rank{subspaces.total_rank}-{subspaces.digest[-6:]}"


def keep(subspaces: Subspaces) -> str:
    """Add to the saved subspaces, and return the name that finds them again.

    The same subspaces, if they were saved before, keep the tests that they had: the best controlled come first.
    """
    about, name, same = subspaces.about, name_of(subspaces), False
    if saved := SUBSPACES.find(name):
        before = saved.load()
        untested = replace(before.about, evaluations=about.evaluations, repairs=about.repairs)
        if same := (before.digest, untested) == (subspaces.digest, about):
            tests = [*before.about.evaluations, *(t for t in about.evaluations if t not in before.about.evaluations)]
            tests.sort(key=lambda test: (not test.controls, -test.iia.n))
            repairs = tuple(dict.fromkeys((*before.about.repairs, *about.repairs)))
            subspaces = replace(subspaces, about=replace(about, evaluations=tuple(tests), repairs=repairs))
    with SUBSPACES.saving(name, again=same) as path:
        subspaces.save(path)
    return name


def keep_prepared(subspaces: Subspaces, again: bool = False) -> None:
    """Make them the prepared subspaces of their model and prompt. Unless `again`, earlier ones are set aside."""
    with PREPARED_SUBSPACES.saving(subspaces.about.made_for.name("subspaces"), again) as path:
        subspaces.save(path)


def list_subspaces() -> list[Saved[Subspaces]]:
    """The recorded ones, then the user's, without the prepared ones. A file that cannot be read is left out."""
    by_name = {saved.name: saved for saved in SUBSPACES.list()}
    return list(by_name.values())


def prepared(made_for: Provenance) -> Saved[Subspaces] | None:
    """Those that `numlens prepare` fitted for a model and prompt, or that ship for them."""
    found = PREPARED_SUBSPACES.find(made_for.name("subspaces"))
    return found and replace(found, name=PREPARED)


def prepared_of(model: str) -> Subspaces:
    """By a model's name alone, for the prompt that suits it."""
    for saved in PREPARED_SUBSPACES.list()[::-1]:
        made_for = saved.load().about.made_for
        if made_for.prompt == Prompt.suiting(model) and is_of(model, made_for.model):
            return require_subspaces(made_for)
    preparing = advice.command("prepare", model[:200])
    raise StoredFileError(f"{hub_name(model)[:80]} has no prepared subspaces for its usual prompt. Run {preparing}.")


def subspaces_for(made_for: Provenance) -> list[Saved[Subspaces]]:
    """All that fit a model and prompt, the prepared ones first."""
    others = [one for one in list_subspaces() if one.load().about.made_for.matches(made_for)]
    return [*filter(None, [prepared(made_for)]), *others]


def load_subspaces(where: str | Path) -> Subspaces:
    """From a file, or by the name or title of saved or prepared ones."""
    with suppress(StoredFileError):
        return PREPARED_SUBSPACES.require(str(where)).load()
    return SUBSPACES.load(where)


def find_subspaces(wanted: Provenance, given: Subspaces | str | Path | None = None) -> Subspaces | None:
    """The given ones (a file or a saved name), checked against the model and prompt; else the prepared ones."""
    if given is None or (not isinstance(given, Subspaces) and str(given) == PREPARED):
        return saved.load() if (saved := prepared(wanted)) else None
    found = given if isinstance(given, Subspaces) else load_subspaces(given)
    found.about.made_for.require(wanted, "This subspaces file" if isinstance(given, Subspaces) else Path(given).name)
    return found


def require_subspaces(wanted: Provenance, given: Subspaces | str | Path | None = None) -> Subspaces:
    if (found := find_subspaces(wanted, given)) is None:
        raise StoredFileError(
            f"{wanted.model.name} has no subspaces for this prompt ({wanted.prompt.label}), or their file is damaged. "
            f"Run {advice.preparing(wanted)} to fit them."
        )
    return found


def usual_layer(model: "Model", prompt: Prompt) -> int:
    """That of the prepared subspaces or, without any, the middle one."""
    found = find_subspaces(Provenance(model.identity, prompt))
    return found.about.layer if found else max(1, model.layers // 2)
