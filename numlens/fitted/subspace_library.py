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
from numlens.task.named_tokens import SITE
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance, fitted_store

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: What links and commands call the subspaces that `numlens prepare` fitted.
PREPARED = "prepared"


def _entry(subspaces: Subspaces, prefix: str = "") -> Entry:
    """It names every choice of a training, so that no two neighbours in a picker read alike."""
    about = subspaces.about
    title = f"{prefix}{about.hypothesis}, layer {about.layer}, rank {subspaces.total_rank}"
    facts = [about.setting, f"seed {about.seed}", counted(about.pairs, "pair"), counted(about.steps, "step")]
    if about.token != SITE:
        facts.append(f"at {about.token}")
    return about.made_for.entry(title, ", ".join(facts)).opened_on("Subspaces", "subspaces", view="saved")


SUBSPACES = Store("subspaces file", "subspaces", "{}.safetensors", Subspaces.load, _entry, write=Subspaces.save)
PREPARED_SUBSPACES = fitted_store(
    "prepared subspaces file",
    "subspaces",
    "safetensors",
    Subspaces.load,
    partial(_entry, prefix=f"{PREPARED}: "),
    Subspaces.save,
)


def name_of(subspaces: Subspaces) -> str:
    about = subspaces.about
    return f"{slug(about.hypothesis, 'own', 30)}-layer{about.layer}-rank{subspaces.total_rank}-{subspaces.digest[-6:]}"


def _same_training(first: Subspaces, second: Subspaces) -> bool:
    """Whether they differ at most in their tests."""
    retested = replace(first.about, evaluations=second.about.evaluations, repairs=second.about.repairs)
    return first.digest == second.digest and retested == second.about


def _with_tests_of(earlier: Subspaces, subspaces: Subspaces) -> Subspaces:
    """The best controlled tests come first."""
    tests = list(earlier.about.evaluations)
    tests += [test for test in subspaces.about.evaluations if test not in earlier.about.evaluations]
    tests.sort(key=lambda test: (not test.controls, -test.iia.n))
    repairs = dict.fromkeys((*earlier.about.repairs, *subspaces.about.repairs))
    return replace(subspaces, about=replace(subspaces.about, evaluations=tuple(tests), repairs=tuple(repairs)))


def keep(subspaces: Subspaces) -> str:
    """Add to the saved subspaces, and return the name that finds them again.

    If the same subspaces were saved before, they keep the tests that they had.
    """
    name = name_of(subspaces)
    earlier = SUBSPACES.get(name)
    if earlier and _same_training(earlier, subspaces):
        SUBSPACES.put(name, _with_tests_of(earlier, subspaces), again=True)
    else:
        SUBSPACES.put(name, subspaces)
    return name


def keep_prepared(subspaces: Subspaces, again: bool = False) -> None:
    """Make them the prepared subspaces of their model and prompt. Unless `again`, earlier ones are set aside."""
    PREPARED_SUBSPACES.put(subspaces.about.made_for.name("subspaces"), subspaces, again)


def list_subspaces() -> list[Saved[Subspaces]]:
    """The recorded ones, then the user's, without the prepared ones. A file that cannot be read is left out."""
    by_name = {saved.name: saved for saved in SUBSPACES.list()}
    return list(by_name.values())


def prepared(made_for: Provenance) -> Saved[Subspaces] | None:
    """Those that `numlens prepare` fitted for a model and prompt, or that ship for them."""
    saved = PREPARED_SUBSPACES.find(made_for.name("subspaces"))
    return replace(saved, name=PREPARED) if saved else None


def prepared_of(model: str) -> Subspaces:
    """The prepared subspaces of a model, found by its name alone, for the prompt that suits it."""
    for saved in reversed(PREPARED_SUBSPACES.list()):
        made_for = saved.load().about.made_for
        if made_for.prompt == Prompt.suiting(model) and is_of(model, made_for.model):
            return require_subspaces(made_for)
    preparing = advice.command("prepare", model[:200])
    raise StoredFileError(f"{hub_name(model)[:80]} has no prepared subspaces for its usual prompt. Run {preparing}.")


def subspaces_for(made_for: Provenance) -> list[Saved[Subspaces]]:
    """All that fit a model and prompt, the prepared ones first."""
    trained = [saved for saved in list_subspaces() if saved.load().about.made_for.matches(made_for)]
    usual = prepared(made_for)
    return [usual, *trained] if usual else trained


def load_subspaces(where: str | Path) -> Subspaces:
    """From a file, or by the name or title of saved or prepared ones."""
    with suppress(StoredFileError):
        return PREPARED_SUBSPACES.require(str(where)).load()
    return SUBSPACES.load(where)


def find_subspaces(wanted: Provenance, given: Subspaces | str | Path | None = None) -> Subspaces | None:
    """The prepared ones or, if some are given as a file or a saved name, those. They must fit the model and prompt."""
    if isinstance(given, Subspaces):
        given.about.made_for.require(wanted, "This subspaces file")
        return given
    if given is None or str(given) == PREPARED:
        return PREPARED_SUBSPACES.get(wanted.name("subspaces"))
    subspaces = load_subspaces(given)
    subspaces.about.made_for.require(wanted, Path(given).name)
    return subspaces


def require_subspaces(wanted: Provenance, given: Subspaces | str | Path | None = None) -> Subspaces:
    subspaces = find_subspaces(wanted, given)
    if subspaces is None:
        raise StoredFileError(
            f"{wanted.model.name} has no subspaces for this prompt ({wanted.prompt.label}), or their file is damaged. "
            f"Run {advice.preparing(wanted)} to fit them."
        )
    return subspaces


def usual_layer(model: "Model", prompt: Prompt) -> int:
    """The layer of the prepared subspaces or, without any, the middle one."""
    subspaces = find_subspaces(Provenance(model.identity, prompt))
    return subspaces.about.layer if subspaces else max(1, model.layers // 2)
