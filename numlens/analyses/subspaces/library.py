"""The stores of the subspace studies' findings: the user's own, and those that ship with NumLens."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from numlens.analyses.subspaces.findings import Finding, Maps, RandomWeights, Rivals, Scan, Transfer, Use, kind_of
from numlens.analyses.subspaces.plan import Plan
from numlens.core import cache, files
from numlens.core.jobs import Job, Workers
from numlens.core.store import Entry, Store
from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL, hub_name
from numlens.errors import InputError, StoredFileError
from numlens.fitted.subspace_library import PREPARED_SUBSPACES, SUBSPACES
from numlens.fitted.subspaces import Subspaces
from numlens.progress import Progress
from numlens.prose import counted
from numlens.task.provenance import Provenance, fitted_store

F = TypeVar("F", bound=Finding)

STUDIES: dict[str, type[Any]] = {
    "maps": Maps,
    "scan": Scan,
    "rivals": Rivals,
    "transfer": Transfer,
    "random": RandomWeights,
    "use": Use,
}
#: The study whose finding each view of the Subspaces page shows. A `Use` is shown with its subspaces.
STUDY_OF_VIEW = {"rivals": "rivals", "where": "maps", "layers": "scan", "transfer": "transfer", "random": "random"}


def _choices(plan: Plan) -> str:
    return f"{plan.setting}, rank {plan.rank}, seed {plan.seed}"


def _title_and_size(finding: Finding) -> tuple[str, str]:
    match finding:
        case Maps():
            patched = counted(finding.patched_pairs, "counterfactual")
            return f"maps of {finding.setting}", f"seed {finding.seed}, {patched}"
        case Scan():
            plan = finding.runs[0].plan
            trainings = counted(len(finding.runs), "training")
            return f"scan of {finding.hypothesis}", f"layer {plan.layer}, {_choices(plan)}, {trainings}"
        case Rivals():
            tests = counted(finding.best.balanced.n, "intervention")
            return f"rivals at layer {finding.plan.layer}", f"{_choices(finding.plan)}, {tests}"
        case Transfer():
            plan = finding.plan
            settings = counted(len(finding.iia), "setting")
            return (
                f"transfer of {finding.hypothesis}",
                f"layer {plan.layer}, rank {plan.rank}, seed {plan.seed}, {settings}",
            )
        case RandomWeights():
            tests = counted(finding.random.n, "intervention")
            return f"random weights at layer {finding.plan.layer}", f"{_choices(finding.plan)}, {tests}"
        case Use():
            patched = counted(finding.cues[0].natural.n, "counterfactual")
            size = f"{finding.setting}, seed {finding.seed}, {patched}, subspaces {finding.subspaces[-6:]}"
            return f"use of {finding.hypothesis} at layer {finding.layer}", size


def _entry(study: str, finding: Finding) -> Entry:
    entry = finding.made_for.entry(*_title_and_size(finding))
    for view, shown in STUDY_OF_VIEW.items():
        if shown == study:
            return entry.opened_on("Subspaces", "finding", view=view)
    return entry


def _store(study: str, finding_type: type[F]) -> Store[F]:
    def read(path: Path) -> F:
        return files.load_json(path, "findings", finding_type)

    write = files.json_writer("findings")
    return fitted_store(f"{study} finding", kind_of(finding_type), "json", read, partial(_entry, study), write)


FINDINGS: dict[type, Store[Any]] = {
    finding_type: _store(study, finding_type) for study, finding_type in STUDIES.items()
}


def use_name(made_for: Provenance, digest: str) -> str:
    return f"{made_for.name(kind_of(Use))}-{digest[-6:]}"


def finding_name(finding: Finding) -> str:
    """A model and prompt have one latest finding of each study, and a `Use` for each set of subspaces."""
    if isinstance(finding, Use):
        return use_name(finding.made_for, finding.subspaces)
    return finding.made_for.name(kind_of(type(finding)))


def get_or_run(
    finding_type: type[F],
    made_for: Provenance,
    inputs: tuple[object, ...],
    compute: Callable[[Job], F],
    progress: Progress,
    workers: AbstractContextManager[Workers | None] | None = None,
    name: str | None = None,
) -> F:
    """The latest finding of a study if it had these inputs. Otherwise a new one is saved, and that one set aside."""
    request = cache.key(made_for, *inputs)

    def run(job: Job) -> Any:
        finding: Any = compute(job)
        return replace(finding, request=request)

    return FINDINGS[finding_type].get_or_run(
        name or made_for.name(kind_of(finding_type)),
        request,
        run,
        progress,
        again=made_for.model.volatile,
        workers=workers,
        fits=lambda finding: finding.request == request,
    )


def find_use(subspaces: Subspaces) -> Use | None:
    """What `measure_use` last found of these subspaces, or what ships for them."""
    return FINDINGS[Use].get(use_name(subspaces.about.made_for, subspaces.digest))


def findings_of(study: str) -> Store[Any]:
    if study not in STUDIES:
        raise InputError(f"Unknown study {study!r}. Choose from: {', '.join(STUDIES)}.")
    return FINDINGS[STUDIES[study]]


def load_finding(study: str, where: str | Path) -> Any:
    """A saved finding, from a file or by its name or title. `study` is named as for `recorded_finding`."""
    return findings_of(study).load(where)


def recorded_finding(study: str, model: str | None = None) -> Any:
    """The "maps", "scan", "rivals", "transfer", "random" or "use" that ships for a model.

    Without a name, it is the default model's, unless the study was recorded on the smaller one alone.
    """
    recorded = {saved.entry.model: saved for saved in findings_of(study).list() if saved.recorded}
    if model is None:
        model = DEFAULT_MODEL if DEFAULT_MODEL in recorded else SMALLER_MODEL
    if hub_name(model) not in recorded:
        message = f"The study {study} is not recorded for {hub_name(model)}."
        if recorded:
            message += f" It is recorded for {', '.join(recorded)}."
        raise StoredFileError(message)
    return recorded[hub_name(model)].load()


def ships(result: Finding | Subspaces) -> bool:
    """Whether it is among the recorded results."""
    if isinstance(result, Subspaces):
        shipped = (saved.load() for saved in (*PREPARED_SUBSPACES.list(), *SUBSPACES.list()) if saved.recorded)
        return any(subspaces.about == result.about and subspaces.digest == result.digest for subspaces in shipped)
    return any(saved.recorded and saved.load() == result for saved in FINDINGS[type(result)].list())
