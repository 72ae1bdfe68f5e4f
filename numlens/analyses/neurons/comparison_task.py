"""Comparisons as a task. Neurons are read at the second quantity's last token, and labelled from the atlas."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from torch import Tensor

from numlens.analyses.neurons.catalogue import PAIRED, Catalogue, CatalogueSize
from numlens.analyses.neurons.comparison_atlas import Labelling, label_neurons
from numlens.analyses.neurons.decisions import Decision, Reading
from numlens.analyses.neurons.task import KnockoutPlan, Labels, NeuronTask, Observed, rule_plan
from numlens.core.jobs import Job
from numlens.engine import readout
from numlens.engine.sequences import watched_neurons
from numlens.errors import StoredFileError
from numlens.fitted import rules
from numlens.fitted.atlas import ATLASES, Atlas, atlas_name, find_atlas
from numlens.fitted.rule_wording import reworded, rule_type
from numlens.fitted.rules import Rule
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.task import advice
from numlens.task.provenance import Provenance
from numlens.task.questions import ask, run_rows


class ComparisonTask(NeuronTask):
    places = 1
    sizes = {  # noqa: RUF012
        "quick": CatalogueSize(40, 1000, 24, 4, 50, families=120),
        "standard": CatalogueSize(120, 1000, 48, 8, 200, families=600),
        "large": CatalogueSize(1000, 2000, 400, 32, 1000, families=600),
    }

    @property
    def made_for(self) -> Provenance:
        assert self.subject.prompt is not None
        return Provenance(self.model.identity, self.subject.prompt)

    @property
    def setting(self) -> str:
        """The setting of its atlas. It is empty for lengths and masses."""
        return PAIRED[self.subject.task]

    def _recipe(self, seed: int) -> Recipe:
        return Recipe(self.setting or Recipe.setting, seed).studied

    def tokens_for(self, size: CatalogueSize) -> float:
        labels = 0 if ATLASES.find(atlas_name(self.made_for, self.setting)) else 25 * size.families
        return labels + 24 * size.prompts + 4 * size.patched * size.patching_prompts + 40 * size.tests

    def prepare(self, job: Job, size: CatalogueSize, seed: int) -> None:
        labelling = Labelling(size.families, seed, self.setting)
        label_neurons(self.model, self.made_for, labelling, job.progress, workers=job.workers)

    @cached_property
    def atlas(self) -> Atlas:
        atlas = find_atlas(self.made_for, setting=self.setting)
        if atlas is None:
            raise StoredFileError(
                f"{self.model.name} has no neuron atlas for this prompt. "
                f"Run {advice.building_atlas(self.subject.task, self.made_for.model, self.made_for.prompt)}."
            )
        return atlas

    @property
    def depends_on(self) -> str:
        return self.atlas.digest

    @property
    def lowest(self) -> int:
        return self.model.layers // 3

    @cached_property
    def silenced(self) -> Tensor:
        return self.model.tensor(self.atlas.means.astype(np.float32))

    @property
    def vocabulary(self) -> None:
        return None

    def baselines(self, means: np.ndarray) -> np.ndarray:
        return self.atlas.means.astype(np.float32)[None]

    def text(self, prompt: Pair) -> str:
        return f"{prompt.first.text} vs {prompt.second.text}"

    def sample(self, n: int, seed: int) -> tuple[list[Pair], np.ndarray]:
        return self._recipe(seed).pairs(n, "train"), np.zeros(n, dtype=bool)  # the atlas has its own held-out pairs

    def tests(self, n: int, seed: int, rule: Rule | None = None) -> list[Pair]:
        return self._recipe(seed).pairs(n, "test")

    def run(self, prompts: Sequence[Pair], ends: bool = False) -> Iterator[list[Decision]]:
        prompt = self.made_for.prompt
        questions = [ask(self.model, prompt, pair) for pair in prompts]
        for row in run_rows(self.model, questions, "decision", neurons=True):
            trace = next(iter(row.values())).trace
            decisions = []
            for (i, placed), neurons in zip(row.items(), watched_neurons(trace), strict=True):
                first_is_right = (prompts[i].truth == "first") == (prompt.sign > 0)
                first, second = placed.question.decision_tokens
                tokens = [first, second] if first_is_right else [second, first]
                decisions.append(Decision(i, 0, trace, placed.site, placed.decision, tokens, neurons))
            yield decisions

    def read(self, decisions: Sequence[Decision], rows: Tensor) -> Reading:
        logits = readout.logits_of(self.model.tapped, rows, [decision.tokens for decision in decisions])
        lead = logits[:, 0] - logits[:, 1]
        return Reading(lead, lead > 0, lead)

    def label(self, observed: Observed) -> Labels:
        atlas = self.atlas
        stored = {name: array[observed.layers, observed.indices] for name, array in atlas.arrays.items()}
        best_rules = []
        for layer, index in zip(observed.layers, observed.indices, strict=True):
            conditions = atlas.conditions(layer, index)
            text = " and ".join(conditions)
            if atlas.about.own_units:  # a catalogue does not know them, and could not word the rule later
                text = reworded(text, atlas.about.units)
            best_rules.append(Rule(text, rule_type(conditions)))
        arrays = {
            "wording": stored["wording"],
            "score": stored["score"],
            "chance": stored["coverage"],
            "holds": rules.holds(stored["score"].astype(float), stored["coverage"].astype(float)),
            "direct": np.zeros(len(best_rules), dtype=bool),
        }
        return Labels(best_rules, arrays)

    def plans(self, catalogue: Catalogue) -> dict[str, KnockoutPlan]:
        """The knock-out of the rule whose neurons have the largest summed effect."""
        by_effect = catalogue.heuristics["rule"]
        return {"heuristic": rule_plan(catalogue, by_effect[0])} if len(by_effect) else {}
