"""`compare`: ask a model which of two quantities is larger, and look inside."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

from torch import Tensor

from numlens.analyses.compare.effects import EditEffect, dial_names, edit_words
from numlens.analyses.compare.live import LivePair
from numlens.analyses.compare.token_lens import PromptTokens, TokenLens
from numlens.analyses.families.pulls import account
from numlens.core import cache
from numlens.core.limits import Limit, within
from numlens.core.result import Result
from numlens.engine.model import Model
from numlens.errors import ModelError
from numlens.fitted.atlas import Atlas, atlas_for, find_atlas
from numlens.fitted.families import find_families
from numlens.fitted.subspaces import Subspaces
from numlens.interventions import export as opening
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.interventions.replying import replies_by_run
from numlens.progress import Progress, silent
from numlens.quantities import Pair, Truth
from numlens.quantities.summary import pair_summary
from numlens.task import routes
from numlens.task.explanations import Flow, Heads, Heuristics
from numlens.task.positions import positions
from numlens.task.prompts import Prompt, as_prompt, distinct_pair
from numlens.task.provenance import Provenance
from numlens.task.questions import Question, ask
from numlens.task.replies import Replies, Reply, Run
from numlens.task.results import (
    DIAL_POSITIONS,
    PLAIN_PASS,
    Check,
    CheckedMargin,
    Control,
    DialCurve,
    LensRow,
    Neuron,
    Order,
    Outcome,
    Repair,
    Verdict,
    first_verdict,
)
from numlens.task.sources import default_source, read_source
from numlens.task.thinking import thinking_about
from numlens.task.unlabelled import in_units, unlabelled_family, unlabelled_neurons
from numlens.task.writing import reply_prompt

T = TypeVar("T")

Steps = Annotated[int, Limit(1, 16, "A map averages from {low} to {high} gradients")]
PatchedLayers = Annotated[int, Limit(2, 1000, "A map patches from {low} to {high} layers")]


class Comparison(Result):
    """The margin and lens are computed at once, and each other part on first use. All go through the cache."""

    shown_by = "compare.view:comparison_view"

    def __init__(
        self,
        model: Model,
        pair: Pair,
        prompt: Prompt,
        edits: Edits,
        subspaces: Subspaces | str | Path | None = None,
        atlas: Atlas | str | Path | None = None,
        progress: Progress = silent,
        early: Callable[[str], None] | None = None,
    ) -> None:
        if edits.patch and edits.patch.source is None:
            edits = replace(edits, patch=replace(edits.patch, source=default_source(pair)))
        self.model = model
        self.pair = pair
        self.prompt = as_prompt(prompt, model)
        self.edits = edits
        #: What answered. The network may change afterwards.
        self.made_for = Provenance(model.identity, self.prompt)
        #: What a reader should know of the model and of how it was run.
        self.notes = model.notes
        self._atlas = None if atlas is None else find_atlas(self.made_for, atlas)
        #: The files that the edits use.
        self.fitted = Fitted.needed(edits, self.made_for, subspaces, self._atlas)
        # These are not cached properties. In Python 3.11 those share one lock, so visitors would wait for each other.
        self._parts: dict[str, Any] = {}
        #: What the model wrote before it answered; None unless the prompt thinks. Edits leave its text as it is.
        self.thinking = thinking_about(model, self.prompt, pair, progress)
        self._thoughts = [order.text for order in self.thinking.orders] if self.thinking else []

        def tell_early(typed: Order) -> None:
            assert early
            early(first_verdict(self.made_for.model, self.prompt, pair, typed))

        self.outcome = self._remembered("outcome", Outcome, LivePair.outcome, first=tell_early if early else None)
        if not (self.outcome.packed or model.changed):
            self.notes.append(PLAIN_PASS)
        if self.prompt.gives_away(*pair.texts()):
            self.notes.append("This pair is one of the worked examples, so that example is left out.")
        self.verdict = Verdict(self.made_for.model, self.prompt, pair, self.outcome)
        if edits.edits:  # a vector that does not fit is refused at once
            self._under_edits("edited", Outcome, LivePair.edited)

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict.sentence}>"

    @property
    def truth(self) -> Truth:
        """Names the larger, whatever the prompt asks for."""
        return self.pair.truth

    @property
    def margin(self) -> float:
        """Nats, in the typed order; positive favours the first quantity."""
        return self.outcome.margin

    @property
    def orders(self) -> tuple[Order, Order]:
        return self.outcome.orders

    @property
    def lens(self) -> list[LensRow]:
        return self.outcome.lens

    @cached_property
    def atlas(self) -> Atlas | None:
        return find_atlas(self.made_for, self._atlas)

    @property
    def greedy(self) -> str:
        """The answer that greedy decoding writes."""
        side = self.orders[0].greedy
        if side >= 0:
            return self.prompt.answer_texts(*self.pair.texts())[side]
        return self._remembered("greedy", str, LivePair.greedy)

    @property
    def prompt_tokens(self) -> PromptTokens:
        """The typed order's tokens, up to the one that predicts where the answers differ."""
        question = self._question
        ids = question.prompt_ids + question.answer_ids[0][: question.shared]
        texts = [self.model.tokenizer.decode([token]) for token in ids]
        return PromptTokens(texts, positions(self.model, question, self.pair))

    def token_lens(self, token: str | int = "all") -> TokenLens:
        """The unedited logit lens at one token, by its name or index, or at "all" the tokens of the question."""
        chosen = self.prompt_tokens.positions(token)
        return self._remembered("token lens", TokenLens, lambda live: live.token_lens(chosen), chosen)

    @property
    def neurons(self) -> list[Neuron]:
        """The neurons that pushed the unedited answer most."""
        means = self.atlas
        labels = atlas_for(self.made_for, self.pair, self._atlas)
        digests = [atlas and atlas.digest for atlas in (means, labels)]
        neurons = self._remembered(
            "neurons about their means", list[Neuron], lambda live: live.neurons(means, labels, self.margin), digests
        )
        if labels and not labels.describes(self.pair):
            return unlabelled_neurons(neurons)
        return neurons

    @property
    def heuristics(self) -> Heuristics:
        """The unedited margin in parts: position, copying, families of neurons and heads.

        It is empty until the families are fitted.
        """
        families = find_families(self.made_for)
        if families is None:
            return Heuristics(self.made_for, self.pair.texts(), self.margin, [])

        def measure(live: LivePair) -> Heuristics:
            return account(live.asked, [order.margin for order in self.orders], families)

        labelled = self._remembered("account", Heuristics, measure, families.digest)
        if in_units(self.pair, families.about.units):
            return labelled
        return replace(labelled, families=[unlabelled_family(family) for family in labelled.families])

    @property
    def heads(self) -> Heads:
        """The attention heads that bring most to the decision token, unedited."""
        return self._remembered("heads", Heads, lambda live: routes.heads(live.asked[0]))

    def flow(
        self,
        source: str | Sequence[str] | None = None,
        steps: int | None = None,
        *,
        layers: int = routes.PATCHED_LAYERS,
    ) -> Flow:
        """What patching in a source pair does to the margin, at each layer and named token.

        Args:
            source: by default, the pair with one cue reversed.
            steps: estimate every patch from so many gradients, and make none. The same backward pass then serves
                `neurons` and `heads`, if they are asked for afterwards.
            layers: how many evenly spaced layers are really patched. Those between them lie on straight lines.
        """
        texts = default_source(self.pair) if source is None else read_source(source)
        if steps is None:
            layers = int(within(PatchedLayers, layers))
            return self._remembered(
                "patched flow", Flow, lambda live: routes.patched_flow(live.asked[0], texts, layers), texts, layers
            )
        gradients = int(within(Steps, steps))
        return self._remembered(
            "flow", Flow, lambda live: routes.estimated_flow(live.asked[0], texts, gradients), texts, gradients
        )

    @property
    def edited(self) -> Outcome | None:
        """The outcome under the edits; None if there are none."""
        return self._under_edits("edited", Outcome, LivePair.edited)

    @property
    def control(self) -> Control | None:
        """Random edits of the same size as the real ones; None if there are none."""
        return self._under_edits("control", Control, LivePair.control)

    def effect(self, control: bool = True) -> EditEffect | None:
        """What the edits did, in a sentence and as the balance shows it; None if there are none.

        The control takes longer than the edits themselves, so it can be left out.
        """
        edited = self.edited
        if edited is None:
            return None
        words = edit_words(self.edits, self.fitted.subspaces)
        effect = EditEffect(words, edited.orders, [row.margin for row in edited.lens])
        return replace(effect, control=self.control, repair=self.repair) if control else effect

    @property
    def repair(self) -> Repair | None:
        """The probe's reading and the repair's own controls; None without a repair."""
        subspaces = self.fitted.subspaces
        if not (self.edits.repair and subspaces):
            return None
        return self._remembered("repair", Repair, lambda live: live.repair(subspaces), subspaces.repair_digest)

    @property
    def reply(self) -> Reply:
        """What the model writes when it is left to answer in its own words, under any edits."""
        return self.replies().reply

    def replies(self, each: Callable[[Run, str], None] | None = None) -> Replies:
        """The reply and, where there are edits, those under them and under their control. `each` sees them grow."""
        thoughts = self._thoughts[:1]
        made_for = replace(self._require_same_network(), prompt=reply_prompt(self.model, self.prompt))

        def write() -> dict[Run, list[Reply]]:
            with self.model.request(patient=True):
                return replies_by_run(self.model, self.prompt, [self.pair], self.edits, self.fitted, thoughts, each)

        key = cache.key("replies", made_for, *self.pair.texts(), *thoughts, self.edits.to_dict(), *self.fitted.digests)
        by_run = cache.remembered(key, dict[Run, list[Reply]], write)
        return Replies(made_for, self.pair, edit=str(self.edits), **{run: reply for run, (reply,) in by_run.items()})

    def dial_curve(self, cue: str, each: Callable[[DialCurve], None] | None = None) -> DialCurve:
        """The margin and its control at every position of a cue's dial, under the other edits as they are.

        Each is cached as that of `compare`. The nearest positions come first, and `each` sees the curve grow.
        """
        start = self.edits.shift.get(cue, 0)
        nearest_first = sorted(DIAL_POSITIONS, key=lambda decades: abs(decades - start))
        dialled = {decades: self._dialled(cue, decades) for decades in nearest_first}
        name = dial_names(dialled[DIAL_POSITIONS[0]].fitted.subspaces)[cue]
        curve = DialCurve(self.made_for, self.pair.texts(), cue, {}, {}, name)
        for decades, result in dialled.items():
            margins = curve.margins | {decades: (result.edited or result).margin}
            controls = curve.controls | {decades: (result.control or result).margin}
            curve = replace(curve, margins=margins, controls=controls)
            if each:
                each(curve)
        return curve

    def _dialled(self, cue: str, decades: float) -> "Comparison":
        shift = self.edits.shift | Edits.checked(shift={cue: decades}).shift
        edits = replace(self.edits, shift={name: shift[name] for name in sorted(shift) if shift[name]})
        return Comparison(self.model, self.pair, self.prompt, edits, self.fitted.subspaces, self._atlas)

    def activations(self, names: str | Iterable[str], *, edited: bool = False) -> opening.Activations:
        """For each TransformerLens hook name, (tokens, width) over the typed order's prompt, with its `.tokens`."""
        wanted = [names] if isinstance(names, str) else list(map(str, names))
        edits = self.edits if edited else Edits()
        with self._live() as live:
            return opening.activations(live.asked[0], wanted, live.positioned(edits, self.fitted) if edits else [])

    def hooks(self) -> opening.Hooks:
        """The edits as `fwd_hooks` for `model.bridge()`, on whole sequences of the typed order such as `sequences`."""
        with self._live() as live:
            return opening.hooks(live.positioned(self.edits, self.fitted))

    @property
    def sequences(self) -> Tensor:
        """(2, tokens): the typed order's prompt followed by each answer, padded on the right."""
        return opening.sequences(self.model, self._question)

    def margin_of(self, logits: Tensor) -> Tensor:
        """The margin in the logits of `sequences`, from any implementation. Gradients flow through it."""
        return opening.margin_of(self.model, self._question, logits)

    def check(self) -> Check:
        """The margins again, from TransformerLens on whole sequences. They are never taken from the cache on disk."""
        self._require_same_network()
        edited = self.edited

        def run_again() -> Check:
            runs: list[tuple[str, float, opening.Hooks]] = [("unedited", self.margin, [])]
            if edited:
                runs.append(("edited", edited.margin, self.hooks()))
            margins = []
            with self.model.request(patient=True), opening.bridged(self.model) as bridge:
                for run, margin, hooks in runs:
                    logits = bridge.run_with_hooks(self.sequences, fwd_hooks=hooks)
                    margins.append(CheckedMargin(run, margin, float(self.margin_of(logits))))
            return Check(self.made_for, margins)

        edits = cache.key(self.edits.to_dict(), *self.fitted.digests)
        return self.model.keep(("check", self.prompt, *self.pair.texts(), edits), run_again)

    @property
    def warnings(self) -> list[str]:
        warnings: list[str | None] = list(self.notes)
        subspaces = self.fitted.subspaces
        if subspaces:
            warnings.append(subspaces.warning(self.pair))
        if subspaces and self.edits.repair:
            warnings.append(subspaces.repair_warning(self.pair))
        return [warning for warning in warnings if warning]

    def to_dict(self, *, neurons: bool = True, control: bool = False) -> dict[str, Any]:
        """What `numlens compare --json` prints."""
        plain = {
            "model": asdict(self.made_for.model),
            "prompt": asdict(self.prompt),
            **pair_summary(self.pair),
            "verdict": self.verdict.sentence,
            "preferred": self.verdict.preferred,
            "correct": self.verdict.correct,
            "greedy": self.greedy,
            "warnings": self.warnings,
            **_outcome_dict(self.outcome),
        }
        if self.thinking:
            plain["thinking"] = self.thinking.to_dict()
        if neurons:
            plain["neurons"] = [asdict(neuron) for neuron in self.neurons]
        effect = self.effect(control=False)
        if effect and self.edited:
            finding = effect.sentence(self.verdict)
            plain["edited"] = {"edits": self.edits.to_dict(), "finding": finding, **_outcome_dict(self.edited)}
        if self.repair:
            plain["repair"] = asdict(self.repair)
        if control and self.control:
            plain["control"] = {"margin": self.control.margin, **asdict(self.control)}
        return plain

    @property
    def _question(self) -> Question:
        return ask(self.model, self.prompt, self.pair, False, *self._thoughts[:1])

    def _under_edits(self, part: str, kind: type[T], compute: Callable[..., T]) -> T | None:
        if not self.edits:
            return None

        def under_edits(live: LivePair) -> T:
            return compute(live, self.edits, self.fitted, self.outcome)

        return self._remembered(part, kind, under_edits, self.edits.to_dict(), *self.fitted.digests)

    def _require_same_network(self) -> Provenance:
        """Only running it tells whether a network that its user can change still gives this result."""
        now = Provenance(self.model.identity, self.prompt)
        if not self._parts or now.matches(self.made_for):  # its first part is the outcome
            return now
        with self.model.request(patient=True):
            orders = LivePair(self.model, self.prompt, self.pair, self._thoughts).outcome().orders
        moved = max(abs(new.margin - old.margin) for new, old in zip(orders, self.orders, strict=True))
        if moved > 2 * now.model.noise:
            raise ModelError("The network's hooks or weights have changed since this comparison. Compare again.")
        return now

    @contextmanager
    def _live(self) -> Iterator[LivePair]:
        self._require_same_network()
        with self.model.request(patient=True):
            yield LivePair(self.model, self.prompt, self.pair, self._thoughts)

    def _remembered(
        self,
        part: str,
        kind: type[T],
        compute: Callable[[LivePair], T],
        *inputs: object,
        first: Callable[[Order], None] | None = None,
    ) -> T:
        """A part of the result: from this object, or else from the cache on disk, or else from the model."""
        part_key = cache.key(part, *inputs)
        if part_key in self._parts:
            return self._parts[part_key]
        now = self._require_same_network()
        texts = self.pair.texts()
        key = cache.key(part, now, self.prompt.question(*texts), *texts, *self._thoughts, *inputs)

        def from_model() -> T:
            with self.model.request(patient=part not in ("outcome", "edited")):
                return compute(LivePair(self.model, self.prompt, self.pair, self._thoughts, first))

        return self._parts.setdefault(part_key, cache.remembered(key, kind, from_model))


def _outcome_dict(outcome: Outcome) -> dict[str, Any]:
    derived = ("margin", "swapped_margin", "content", "position_bias", "per_token_margin", "probabilities", "remainder")
    return {
        **{name: getattr(outcome, name) for name in derived},
        "share": outcome.share,
        "decision_tokens": outcome.decision_tokens,
        "orders": [{**asdict(order), "margin": order.margin} for order in outcome.orders],
        "lens": [asdict(row) for row in outcome.lens],
    }


def compare(
    model: Model,
    a: str,
    b: str,
    *,
    prompt: Prompt | str | None = None,
    subspaces: Subspaces | str | Path | None = None,
    atlas: Atlas | str | Path | None = None,
    progress: Progress = silent,
    early: Callable[[str], None] | None = None,
    **edits: Any,
) -> Comparison:
    """Compare two typed quantities, such as "110 cm" and "1.2 m".

    Args:
        prompt: a `Prompt`, a template, or a name: a published prompt's, "chat" or "think".
        shift: decades to add to the "number" or "unit" cue; positive makes `a` look larger.
        remove: cues to set to their training mean.
        swap: for a cue, the pair to copy it from, as in `{"unit": ("5 km", "3 mm")}`.
        ablate: neurons, as "14.2031" or (layer, index), to hold at their mean at the second quantity's last token.
        clamp: neurons to hold at given values at named tokens, as in "14.2031@second-unit=0.5".
        repair: let a probe read the Quantity Margin from the activations, and write it into the subspaces. It
            declines a pair on which it has not been shown to help, and `warnings` then says why.
        silence: families of neurons to hold at their means: "number", "unit", "both" or "other".
        patch: (layer, named token, source pair). The source's residual there enters that block; None is `flow`'s.
        heads: attention heads, as "20.3" or (layer, index), to switch off at the decision token.
        edits: your own vectors, each a `numlens.Edit`.
        subspaces, atlas: files to use in place of the prepared ones. Saved subspaces also go by name.
        progress: told of each token of reasoning, under a prompt that thinks.
        early: given the typed order's verdict before the other order is run, where that is sooner.
    """
    checked = Edits.checked(**edits)
    pair = distinct_pair(str(a), str(b))
    return Comparison(model, pair, as_prompt(prompt, model), checked, subspaces, atlas, progress, early)
