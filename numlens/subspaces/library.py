"""The shelves of subspaces and of the subspace studies' findings: the user's own, and those that ship with NumLens."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from numlens.comparison import advice
from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance, fitted_shelf
from numlens.engine.fingerprints import is_of
from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL, hub_name
from numlens.errors import InputError, StoredFileError
from numlens.prose import counted
from numlens.store import files
from numlens.store.shelf import Card, Saved, Shelf, slug
from numlens.subspaces.findings import Finding, Maps, RandomWeights, Rivals, Scan, Transfer, Use, kind_of
from numlens.subspaces.stored import Subspaces

if TYPE_CHECKING:
    from numlens.engine.model import Model

F = TypeVar("F", bound=Finding)

#: What links and commands call the subspaces that `numlens prepare` fitted.
PREPARED = "prepared"


def _card(subspaces: Subspaces, prefix: str = "") -> Card:
    about = subspaces.about
    title = f"{prefix}{about.hypothesis}, layer {about.layer}, rank {subspaces.total_rank}"
    return about.made_for.card(title, f"{counted(about.pairs, 'pair')}, {counted(about.steps, 'step')}")


def _finding_card(found: Finding) -> Card:
    match found:
        case Maps():
            title, size = f"maps of {found.setting}", counted(next(iter(found.whole.values())).n, "twin")
        case Scan():
            title, size = f"scan of {found.hypothesis}", counted(len(found.runs), "training")
        case Rivals():
            title, size = f"rivals at layer {found.plan.layer}", counted(found.best.balanced.n, "intervention")
        case Transfer():
            title, size = f"transfer of {found.hypothesis}", counted(len(found.iia), "setting")
        case RandomWeights():
            title, size = f"random weights at layer {found.plan.layer}", counted(found.random.n, "intervention")
        case Use():
            title, size = f"use of {found.hypothesis} at layer {found.layer}", counted(found.cues[0].natural.n, "twin")
    return found.made_for.card(title, size)


def _findings_shelf(study: str, shape: type[F]) -> Shelf[F]:
    read = partial(files.load_json, kind="findings", shape=shape)
    return fitted_shelf(f"{study} finding", kind_of(shape), "json", read, _finding_card)


SUBSPACES = Shelf("subspaces file", "subspaces", "{}.safetensors", Subspaces.load, _card)
PREPARED_SUBSPACES = fitted_shelf(
    "prepared subspaces file", "subspaces", "safetensors", Subspaces.load, partial(_card, prefix=f"{PREPARED}: ")
)
STUDIES: dict[str, type[Any]] = {
    "maps": Maps,
    "scan": Scan,
    "rivals": Rivals,
    "transfer": Transfer,
    "random": RandomWeights,
    "use": Use,
}
FINDINGS: dict[type, Shelf[Any]] = {shape: _findings_shelf(study, shape) for study, shape in STUDIES.items()}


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


def _use_name(made_for: Provenance, digest: str) -> str:
    return f"{made_for.name(kind_of(Use))}-{digest[-6:]}"


def finding_name(found: Finding) -> str:
    """A model and prompt have one latest finding of each study, and a `Use` for each set of subspaces."""
    if isinstance(found, Use):
        return _use_name(found.made_for, found.subspaces)
    return found.made_for.name(kind_of(type(found)))


def keep_finding(found: F) -> F:
    """Save it as the latest of its kind. An earlier one is set aside, and stays listed."""
    with FINDINGS[type(found)].saving(finding_name(found)) as path:
        files.write(path, files.to_json("findings", found))
    return found


def find_use(subspaces: Subspaces) -> Use | None:
    """What `measure_use` last found of these subspaces, or what ships for them."""
    saved = FINDINGS[Use].find(_use_name(subspaces.about.made_for, subspaces.digest))
    return saved.load() if saved else None


def findings_of(study: str) -> Shelf[Any]:
    if study not in STUDIES:
        raise InputError(f"Unknown study {study!r}. Choose from: {', '.join(STUDIES)}.")
    return FINDINGS[STUDIES[study]]


def load_finding(study: str, where: str | Path) -> Any:
    """A saved finding of a study, as `recorded_finding` names them: from a file, or by its name or title."""
    return findings_of(study).load(where)


def recorded_finding(study: str, model: str | None = None) -> Any:
    """The "maps", "scan", "rivals", "transfer", "random" or "use" that ships for a model.

    Without a name, it is the default model's, unless the study was recorded on the smaller one alone.
    """
    recorded = {saved.card.model: saved for saved in findings_of(study).list() if saved.recorded}
    if model is None:
        model = DEFAULT_MODEL if DEFAULT_MODEL in recorded else SMALLER_MODEL
    if hub_name(model) not in recorded:
        others = f" It is recorded for {', '.join(recorded)}." * bool(recorded)
        raise StoredFileError(f"The study {study} is not recorded for {hub_name(model)}.{others}")
    return recorded[hub_name(model)].load()


def ships(found: Finding | Subspaces) -> bool:
    """Whether it is among the recorded results."""
    if isinstance(found, Subspaces):
        shipped = (one.load() for one in (*PREPARED_SUBSPACES.list(), *SUBSPACES.list()) if one.recorded)
        return any((one.about, one.digest) == (found.about, found.digest) for one in shipped)
    return any(one.recorded and one.load() == found for one in FINDINGS[type(found)].list())
