"""Run `locate` on a table, or reopen its result."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numlens.analyses.experiment.plan import Seed
from numlens.analyses.locate.halves import Halves, in_group, split
from numlens.analyses.locate.limits import USUAL_HEADS, USUAL_NEURONS, PairCount, TopHeads, TopNeurons
from numlens.analyses.locate.study import LOCATED, Located
from numlens.core import cache
from numlens.core.jobs import Job
from numlens.core.limits import within
from numlens.errors import InputError
from numlens.interventions.edits import Edits
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities.tables.given import GivenPairs, as_table
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance
from numlens.task.scorers import require_model

if TYPE_CHECKING:
    from numlens.engine.model import Model
    from numlens.interventions.kind import Fitted

RECORDED_GROUP = "number decides"
#: About how many tokens a pair takes, where a backward pass counts as one and a half forward ones.
TOKENS_A_PAIR = 500


@dataclass(frozen=True)
class Search:
    """All that decides a result of `locate`. Making one checks the input, and runs no model."""

    model: "Model"
    prompt: Prompt
    title: str
    halves: Halves
    top_neurons: int
    top_heads: int
    edits: Edits
    files: tuple[Any, Any]  # the subspaces and the atlas that the edits use, in place of the prepared ones

    @classmethod
    def of(
        cls,
        model: "Model",
        table: GivenPairs,
        *,
        by: str | None = None,
        group: str | None = None,
        n: PairCount | None = None,
        top_neurons: TopNeurons = USUAL_NEURONS,
        top_heads: TopHeads = USUAL_HEADS,
        seed: Seed = 0,
        title: str | None = None,
        prompt: Prompt | str | None = None,
        subspaces: Any = None,
        atlas: Any = None,
        **keywords: Any,
    ) -> "Search":
        if within(TopNeurons, top_neurons) + within(TopHeads, top_heads) == 0:
            raise InputError("With no neuron and no head, there is nothing to knock out. Ask for at least one.")
        edits = Edits.checked(**keywords)
        title = title or (Path(table).stem if isinstance(table, str | PathLike) else "own pairs")
        if group is not None:
            title += f": {group}"
        pairs = as_table(table)
        in_group(pairs, by, group)  # an unknown group is refused before the model is looked for
        prompt = as_prompt(prompt, require_model(model))
        halves = split(pairs, prompt, by, group, n, within(Seed, seed))
        if pairs.skipped:
            halves.notes.insert(0, f"Left out: {counted(len(pairs.skipped), 'row')} that could not be read.")
        printable = title.encode(errors="replace").decode()
        return cls(model, prompt, printable, halves, top_neurons, top_heads, edits, (subspaces, atlas))

    @cached_property
    def made_for(self) -> Provenance:
        return Provenance(self.model.identity, self.prompt)

    @cached_property
    def _fitted(self) -> "Fitted":
        from numlens.interventions.kind import Fitted  # torch takes seconds to import

        return Fitted.needed(self.edits, self.made_for, *self.files)

    @cached_property
    def name(self) -> str:
        """The title is no part of it."""
        halves = [
            [(case.row, *case.pair.texts(), case.sign, case.prompt.template, case.prompt.system) for case in half]
            for half in (self.halves.choosing, self.halves.held_out)
        ]
        edits = (self.edits.to_dict(), self._fitted.digests) if self.edits else ()
        return self.made_for.name(f"located-{cache.digest(halves, self.top_neurons, self.top_heads, *edits)[:8]}")

    @property
    def finished(self) -> bool:
        return LOCATED.get(self.name, self.made_for) is not None

    def expected_seconds(self) -> float:
        return self.model.seconds_for(TOKENS_A_PAIR * (len(self.halves.choosing) + len(self.halves.held_out)))

    def run(self, progress: Progress = silent, again: bool = False) -> Located:
        def compute(job: Job) -> Located:
            from numlens.analyses.locate.measuring import Locator, find_parts  # torch takes seconds to import

            locator = Locator(self.model, self.edits, self._fitted)
            findings = find_parts(job, locator, self.halves, self.top_neurons, self.top_heads)
            return Located(self.made_for, self.title, self.halves.notes, str(self.edits), findings)

        result = LOCATED.get_or_run(self.name, self.made_for, compute, progress, again)
        return replace(result, title=self.title, notes=self.halves.notes)


def locate(
    model: "Model", table: GivenPairs, *, again: bool = False, progress: Progress = silent, **choices: Any
) -> Located:
    """Find the parts that carry the model's answer on half of the pairs, and knock them out on the other half.

    It needs nothing prepared. The result is saved, and calling this again resumes or reopens it, unless you ask for it
    `again`. It takes the edits that `compare` takes, and then locates the parts of the model under those.

    Args:
        table: a table's path, a DataFrame, or a list of pairs.
        group, by: take only the pairs of this group, by this column. By default groups are by which cue decides.
        n: draw only so many of the pairs.
        top_neurons, top_heads: the most that are knocked out: 50 and 3 by default.
        seed: chooses the halves.
        title: what lists call the result.
        prompt: any prompt. Its template may have a slot for a column of the table, as in an experiment.
    """
    return Search.of(model, table, **choices).run(progress, again)


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    from numlens.analyses.experiment.recording import BUNDLES  # torch takes seconds to import

    search = Search.of(model, BUNDLES / "doses.csv", group=RECORDED_GROUP)
    return [LOCATED.record(search.name, search.run(progress, again=True), out)]
