"""Run an experiment as one resumable job, on one model after another, and save it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

import numlens
from numlens.analyses.experiment import measuring
from numlens.analyses.experiment.bundle import Bundle
from numlens.analyses.experiment.conditions import Intervention
from numlens.analyses.experiment.header import ExperimentHeader
from numlens.analyses.experiment.measuring import PLAIN_RUN, Case, Measured, Treatment
from numlens.analyses.experiment.outcomes import Condition, numbered, of_control, stacked
from numlens.analyses.experiment.plan import Plan, read_named, require_groups
from numlens.analyses.experiment.rows import pair_rows, run_columns, thought_columns
from numlens.analyses.experiment.study import EXPERIMENTS, Experiment
from numlens.analyses.sweep.running import COST_SAMPLE, EDITED_RUN_COST, REPLY_COST, shard_size
from numlens.cluster.driver import Cluster, workers
from numlens.core import cache, memory
from numlens.core.jobs import Job
from numlens.engine.identity import brief_name, hub_name
from numlens.engine.model import Model
from numlens.errors import InputError, StoredFileError
from numlens.interventions.changes import require_places
from numlens.interventions.kind import Fitted
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities.tables import GivenPairs, SkippedRow
from numlens.task.prompts import Prompt, as_directed
from numlens.task.provenance import Provenance
from numlens.task.thinking import tokens_for

GivenModel = Model | str | PathLike[str]
GivenModels = GivenModel | Sequence[GivenModel] | Mapping[str, GivenModel]

#: The tokens of a usual pair in both orders, for a model whose tokenizer has not been read.
_USUAL_TOKENS = 50


def _checked_model(given: object) -> GivenModel:
    if not isinstance(given, Model | str | PathLike):
        raise InputError("A model is what numlens.load returns, or a name or a folder that it takes.")
    return given


def named_models(given: GivenModels) -> dict[str, GivenModel]:
    """By the user's names for them, or else by their own, numbered where two are alike."""
    if isinstance(given, Mapping):
        return read_named(given, "model", _checked_model)
    models = list(map(_checked_model, given if isinstance(given, list | tuple) else [given]))
    names = [brief_name(model.name if isinstance(model, Model) else hub_name(str(model))) for model in models]
    return dict(zip(numbered(names), models, strict=True))


def opened(given: GivenModel, progress: Progress = silent, **hardware: Any) -> Model:
    """Downloaded if need be. Its weights are read only when it has something to compute."""
    if isinstance(given, Model):
        return given
    return numlens.load(given, lazy=True, progress=progress, **hardware)


@contextmanager
def turn_of(model: Model, given: GivenModel) -> Iterator[None]:
    """A model that was given by name lets go of its weights afterwards, to make room for the next."""
    try:
        yield
    finally:
        if model is not given:
            model.drop_weights()
            memory.release()


def _treatment(intervention: Intervention, model: Model, prompts: Sequence[Prompt]) -> tuple[Treatment, Prompt]:
    """With the fitted files of the first of these prompts that has them, and that prompt."""

    def under(prompt: Prompt) -> tuple[Treatment, Prompt]:
        made_for = Provenance(model.identity, prompt)
        fitted = Fitted.needed(intervention.edits, made_for, intervention.subspaces, intervention.atlas)
        return Treatment(intervention.edits, fitted), prompt

    *earlier, last = prompts
    for prompt in earlier:
        with suppress(StoredFileError):
            return under(prompt)
    return under(last)


@dataclass(frozen=True, eq=False)
class _Block:
    """One model under one prompt. All its edits share the unedited passes."""

    model_name: str
    prompt_name: str
    model: Model
    prompt: Prompt
    treatments: dict[str, Treatment]  # by the edit's name
    borrowed: list[str]  # a sentence for each edit whose fitted files are another prompt's

    @classmethod
    def of(cls, plan: Plan, model_name: str, model: Model, prompt_name: str) -> "_Block":
        prompt = as_directed(plan.prompts[prompt_name], model)
        # The same neurons or subspaces are edited under a prompt that has none of its own.
        lenders = [prompt, *(as_directed(other, model) for other in (*plan.prompts.values(), None))]
        treatments = {}
        borrowed = []
        for name, intervention in list(plan.edits.items())[1:]:
            treatments[name], lender = _treatment(intervention, model, lenders)
            if lender != prompt:
                fitted_under = f"what was fitted under the prompt “{lender.label}”"
                borrowed.append(f"Under “{prompt_name}”, “{name}” uses {fitted_under}.")
        return cls(model_name, prompt_name, model, prompt, treatments, borrowed)

    @property
    def runs(self) -> list[str]:
        return measuring.runs_of(self.treatments.values())

    def cases(self, plan: Plan, anew: bool) -> list[Case]:
        cases = measuring.blank_cases(self.model, self.prompt, plan.table.pairs, plan.filled_texts(self.prompt_name))
        return cases if anew else measuring.recalled(self.model, self.prompt, cases)

    def require_fit(self) -> None:
        """Refuse what this model does not have, such as a neuron or a chat template. It reads the weights."""
        self.prompt.wording(self.model)
        for treatment in self.treatments.values():
            require_places(self.model, treatment.edits)

    def measure(self, job: Job, kind: str, cases: list[Case], places: Sequence[int]) -> None:
        """Fill in the "margins" or the "replies" of the cases at these places."""
        if not any(cases[place].lacks(kind, self.runs) for place in places):
            return
        # Pairs whose slots are filled alike share a prefix, so they go together.
        ordered = sorted(places, key=lambda place: (cases[place].prompt.system, cases[place].prompt.template))
        waiting = [cases[place] for place in ordered]
        stage = f"{kind.capitalize()} of {self.model_name} under “{self.prompt_name}”"
        work = measuring.shard_work(kind, self.model, list(self.treatments.values()))
        shards = job.batches(stage, len(waiting), shard_size(self.model), waiting.__iter__, work)
        measured = (known for _, arrays in shards for known in measuring.read_shard(arrays))
        for place, known in zip(ordered, measured, strict=True):
            cases[place] = replace(cases[place], known=known)
            measuring.remember(cases[place])

    def conditions(self, pairs: pd.DataFrame, unedited: str, measured: list[Measured]) -> dict[Condition, pd.DataFrame]:
        columns_of = partial(run_columns, pairs["truth"].tolist(), self.prompt, measured)
        by_edit = {unedited: columns_of(PLAIN_RUN)}
        for name, treatment in self.treatments.items():
            edited_run, control_run = treatment.runs
            by_edit[name] = columns_of(edited_run) | of_control(columns_of(control_run))
        thoughts = thought_columns(measured) if self.prompt.think else {}
        conditions = {}
        for name, columns in by_edit.items():
            condition = Condition(self.model_name, self.prompt_name, name)
            conditions[condition] = pairs.assign(**condition._asdict(), **columns, **thoughts)
        return conditions


@dataclass(frozen=True, eq=False)
class Run:
    """An experiment that has not been run yet. Build one with `Run.of`."""

    plan: Plan
    given: dict[str, GivenModel]
    models: dict[str, Model]
    blocks: list[_Block]
    #: Take nothing from the cache or from saved work. A check of a bundle's results could not fail on their own copy.
    anew: bool = False

    @classmethod
    def of(
        cls, plan: Plan, models: GivenModels, progress: Progress = silent, anew: bool = False, **hardware: Any
    ) -> "Run":
        """Finds every model, and the fitted files of every edit. No weights are read."""
        given = named_models(models)
        if not given:
            raise InputError("An experiment needs at least one model.")
        plan.require_size(len(given))
        opened_models = {name: opened(model, progress, **hardware) for name, model in given.items()}
        blocks = []
        for name, model in opened_models.items():
            blocks += [_Block.of(plan, name, model, prompt) for prompt in plan.prompts]
        return cls(plan, given, opened_models, blocks, anew)

    @cached_property
    def name(self) -> str:
        """The saved experiment's name. Its title and its grouping are no part of it."""
        plan = self.plan
        conditions = []
        for block in self.blocks:
            edits = {name: treatment.runs for name, treatment in block.treatments.items()}
            conditions.append((block.model_name, block.model.identity, block.prompt_name, block.prompt, edits))
        pairs = plan.pair_columns, plan.columns, plan.table.skipped
        return f"experiment-{cache.digest(pairs, conditions, list(plan.edits), plan.replying, plan.seed)[:12]}"

    @property
    def size(self) -> str:
        """As in "126 pairs under 6 conditions"."""
        conditions = len(self.blocks) * len(self.plan.edits)
        return f"{counted(len(self.plan.table.pairs), 'pair')} under {counted(conditions, 'condition')}"

    @property
    def finished(self) -> bool:
        return not self.anew and EXPERIMENTS.find(self.name) is not None

    @property
    def started(self) -> bool:
        return EXPERIMENTS.started(self.name)

    def expected_seconds(self) -> float:
        """For what is not known yet, from this machine's measured rate of multiplication. Loading is not counted."""
        seconds = 0.0
        for block in self.blocks:
            cases = block.cases(self.plan, self.anew)
            passes = 0.0
            for case in cases:
                lacking = case.lacks("margins", block.runs)
                if lacking:
                    passes += 1 + EDITED_RUN_COST * len(set(lacking) - {PLAIN_RUN})
            replies = 2 * sum(len(cases[place].lacks("replies", block.runs)) for place in self.plan.replying)
            if passes or replies:
                seconds += block.model.seconds_for(passes * self._tokens_a_pair(block, cases) + replies * REPLY_COST)
        return seconds

    def _tokens_a_pair(self, block: _Block, cases: list[Case]) -> float:
        if block.model is self.given[block.model_name]:
            sample = [case.pair for case in cases[:COST_SAMPLE]]
            with suppress(InputError):  # the run leaves such a pair out
                return tokens_for(block.model, cases[0].prompt, sample) / len(sample)
        return _USUAL_TOKENS + 2 * block.prompt.think

    def run(self, progress: Progress = silent, ray: str | Cluster | None = None) -> Experiment:
        result = EXPERIMENTS.get_or_run(self.name, None, partial(self._compute, ray), progress, self.anew)
        return Experiment(replace(result.about, title=self.plan.title, by=self.plan.by), result.rows.copy())

    def _compute(self, ray: str | Cluster | None, job: Job) -> Experiment:
        measured: dict[_Block, list[Measured]] = {}
        for name, model in self.models.items():
            with turn_of(model, self.given[name]), workers(ray, model, job.progress) as cluster:
                blocks = [block for block in self.blocks if block.model_name == name]
                measured |= self._measure(blocks, replace(job, workers=cluster))
        return self._result(measured)

    def _measure(self, blocks: list[_Block], job: Job) -> dict[_Block, list[Measured]]:
        plan = self.plan
        cases = {block: block.cases(plan, self.anew) for block in blocks}
        for block in blocks:
            if any(case.lacks("margins", block.runs) for case in cases[block]):
                block.require_fit()
        measured = {}
        for block in blocks:
            block.measure(job, "margins", cases[block], range(len(plan.table.pairs)))
            block.measure(job, "replies", cases[block], plan.replying)
            measured[block] = [case.known for case in cases[block]]
            # The cache may hold replies that another experiment asked for.
            for place in set(range(len(plan.table.pairs))) - set(plan.replying):
                measured[block][place] = replace(measured[block][place], replies={})
        return measured

    def _result(self, measured: dict[_Block, list[Measured]]) -> Experiment:
        """A pair that one condition cannot ask is left out of all, so that every effect is over the same pairs."""
        plan = self.plan
        refused = {}
        for known_of_block in measured.values():
            for place, known in enumerate(known_of_block):
                if known.refusal:
                    text = " | ".join(plan.table.pairs[place].texts())
                    refused[place] = SkippedRow(plan.table.rows[place], text, known.refusal)
        try:
            require_groups(None, ["" for place in plan.with_truth if place not in refused])
        except InputError:
            raise InputError(next(iter(refused.values())).cause) from None

        pairs = pair_rows(plan).drop(index=list(refused))
        conditions: dict[Condition, pd.DataFrame] = {}
        for block, known_of_block in measured.items():
            conditions |= block.conditions(pairs, next(iter(plan.edits)), [known_of_block[i] for i in pairs.index])
        about = ExperimentHeader(
            title=plan.title,
            created=date.today().isoformat(),
            numlens=version("numlens"),
            models={name: model.identity for name, model in self.models.items()},
            prompts=plan.prompts,
            edits={name: intervention.data for name, intervention in plan.edits.items()},
            edit_words={name: str(intervention.edits) for name, intervention in plan.edits.items()},
            columns=list(plan.columns),
            by=plan.by,
            replies=plan.replies,
            seed=plan.seed,
            skipped=sorted([*plan.table.skipped, *refused.values()], key=lambda skipped: skipped.row),
            notes=list(dict.fromkeys(sentence for block in self.blocks for sentence in block.borrowed)),
        )
        return Experiment(about, stacked(conditions))


def experiment(
    model: GivenModels,
    table: GivenPairs,
    prompts: Mapping[str, Prompt | str | Mapping[str, Any] | None] | None = None,
    edits: Mapping[str, Mapping[str, Any] | None] | None = None,
    by: str | None = None,
    *,
    replies: bool | int = False,
    seed: int = 0,
    title: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
) -> Experiment:
    """Ask every pair under every prompt and edit, in both orders, and save the result.

    Effects are against the first model under the first prompt, unedited. Calling it again resumes or reopens it, and a
    changed experiment computes only what is new.

    Args:
        model: a model or its name, or a list or a dictionary of them. Names are loaded one at a time.
        table: a table's path, a `PairTable`, a DataFrame, or a list of pairs.
        prompts: by name. A template or a system turn may have a slot for any of the table's columns, such as {drug}.
        edits: by name, each as `compare`'s keywords. Each is run beside its random control.
        by: the column that groups the pairs, or "decides" for the cue that decides the true answer.
        replies: whether the model also answers in its own words, or for how many pairs. `seed` chooses those.
        ray: a cluster's address, whose workers then do the work.
    """
    plan = Plan.of(table, prompts, edits, by, replies, seed, title)
    return Run.of(plan, model, progress, device=device, dtype=dtype).run(progress, ray)


def run_bundle(
    path: str | Path,
    model: GivenModels | None = None,
    *,
    device: str | None = None,
    dtype: str | None = None,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
) -> Experiment:
    """Run the experiment that a bundle states. If results came with it, `match` says whether these agree with them.

    For that check, every pair is computed anew. `model` takes the place of the bundle's own, for example to name a
    folder on this machine.
    """
    bundle = Bundle.read(path)
    run = Run.of(bundle.plan, bundle.models(model), progress, bundle.has_results, device=device, dtype=dtype)
    return run.run(progress, ray).checked_against(bundle)
