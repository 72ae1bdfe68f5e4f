"""Locate it on your own pairs: the tokens, heads and neurons that carry the answer, and an edit without them."""

import json
import shlex
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from numlens.core.export import records
from numlens.core.intervals import Estimate, simultaneous
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.interventions.edits import Edits, clamp_list, read_clamp
from numlens.prose import counted, listed
from numlens.task.named_tokens import TOKENS
from numlens.task.provenance import Provenance


@dataclass(frozen=True)
class HeadEffect:
    layer: int
    index: int
    effect: Estimate  # of switching it off, on all pairs
    chosen: bool


@dataclass(frozen=True)
class NeuronEffect:
    clamp: str  # the neuron, its token and its mean there, as the keyword `clamp` takes them
    choosing_effect: float  # of that clamp, on the half that ranked it
    effect: Estimate  # on the other half
    chosen: bool


@dataclass(frozen=True)
class PairResult:
    """Margins of both orders, towards the true answer. Only a held-out pair has the last two."""

    row: int
    first: str
    second: str
    toward_truth: float
    edited: float | None = None
    control: float | None = None


@dataclass(frozen=True)
class Findings:
    flow: list[list[Estimate]]  # by layer and named token
    heads: list[HeadEffect]
    neurons: list[NeuronEffect]
    pairs: list[PairResult]


@dataclass(frozen=True)
class HeldOutTest:
    """Changes of the margin in nats, towards the true answer, with their 95% intervals."""

    effect: float
    low: float
    high: float
    control: float
    control_low: float
    control_high: float
    beyond_control: Estimate  # the effect less the control's, pair by pair
    n: int
    pairs: list[tuple[str, str]]
    right: int  # pairs whose margin is positive
    edited_right: int
    control_right: int

    @property
    def holds(self) -> bool:
        """Whether the effect surely differs from none, and from the control's on the same side."""
        beyond = self.beyond_control
        return min(self.low, beyond.low) > 0 or max(self.high, beyond.high) < 0


def merged(edits: Edits, parts: Edits) -> Edits:
    """The edits, and these parts' clamps and heads as well."""
    return replace(
        edits, clamp=tuple(sorted({*edits.clamp, *parts.clamp})), heads=tuple(sorted({*edits.heads, *parts.heads}))
    )


def _columns(effect: Estimate) -> dict[str, Any]:
    return {"effect": effect.value, "low": effect.low, "high": effect.high, "n": effect.n}


@dataclass(frozen=True)
class Located(Result):
    shown_by = "locate.view:located_view"

    made_for: Provenance
    title: str
    notes: list[str]
    under: str  # the user's own edits, in words; empty for none
    findings: Findings
    recorded: bool = field(default=False, compare=False)

    @cached_property
    def flow(self) -> pd.DataFrame:
        """By layer and token: the estimated effect of patching in each pair with its units exchanged."""
        return pd.DataFrame(
            {"layer": layer, "token": token, **_columns(effect)}
            for layer, by_token in enumerate(self.findings.flow)
            for token, effect in zip(TOKENS, by_token, strict=True)
        )

    @cached_property
    def heads(self) -> pd.DataFrame:
        """Every head, strongest first: the estimated effect of switching it off at the decision token."""
        rows = [
            {"head": f"{head.layer}.{head.index}", "layer": head.layer, "index": head.index}
            | {**_columns(head.effect), "chosen": head.chosen}
            for head in sorted(self.findings.heads, key=lambda head: -abs(head.effect.value))
        ]
        return pd.DataFrame(rows, columns=["head", "layer", "index", "effect", "low", "high", "n", "chosen"])

    @cached_property
    def neurons(self) -> pd.DataFrame:
        """The leading neurons of the first half: the estimated effect of holding each at its mean, on the second."""
        rows = []
        for neuron in self.findings.neurons:
            layer, index, token, mean = read_clamp(neuron.clamp)
            place = {"neuron": f"{layer}.{index}", "layer": layer, "index": index, "token": token, "mean": mean}
            choice = {"choosing_effect": neuron.choosing_effect, "chosen": neuron.chosen}
            rows.append(place | _columns(neuron.effect) | choice)
        columns = ["neuron", "layer", "index", "token", "mean", "effect", "low", "high", "n"]
        return pd.DataFrame(rows, columns=[*columns, "choosing_effect", "chosen"])

    @cached_property
    def rows(self) -> pd.DataFrame:
        """One for each pair."""
        rows = pd.DataFrame(map(asdict, self.findings.pairs))
        rows.insert(3, "held_out", rows["edited"].notna())
        return rows.sort_values("row", ignore_index=True)

    @property
    def edit(self) -> dict[str, list[str]]:
        """`compare`'s keywords that knock the chosen parts out. They are plain data, and need nothing prepared."""
        clamps = [neuron.clamp for neuron in self.findings.neurons if neuron.chosen]
        heads = [f"{head.layer}.{head.index}" for head in self.findings.heads if head.chosen]
        return {keyword: parts for keyword, parts in (("clamp", clamps), ("heads", heads)) if parts}

    @property
    def flags(self) -> str:
        """The edit as options of any command that takes edits."""
        words = ["--clamp", clamp_list(self.edit["clamp"])] if "clamp" in self.edit else []
        for head in self.edit.get("heads", ()):
            words += ["--head-off", head]
        return shlex.join(words)

    @property
    def edit_line(self) -> str:
        """The edit as an experiment's page and its command's --edit take it."""
        return f"located={json.dumps(self.edit)}"

    @cached_property
    def test(self) -> HeldOutTest:
        held_out = [pair for pair in self.findings.pairs if pair.edited is not None]
        margins = np.array([(pair.toward_truth, pair.edited, pair.control) for pair in held_out]).T
        before, edited, random = margins
        effect = simultaneous(edited - before, 1)
        control = simultaneous(random - before, 1)
        right, edited_right, control_right = (margins > 0).sum(1).tolist()
        return HeldOutTest(
            effect=effect.value,
            low=effect.low,
            high=effect.high,
            control=control.value,
            control_low=control.low,
            control_high=control.high,
            beyond_control=simultaneous(edited - random, 1),
            n=len(held_out),
            pairs=[(pair.first, pair.second) for pair in held_out],
            right=right,
            edited_right=edited_right,
            control_right=control_right,
        )

    @property
    def goal(self) -> str:
        """What a positive margin favours."""
        return "the truth" if self.made_for.prompt.directed else "the first quantity"

    @property
    def sentence(self) -> str:
        test = self.test
        choosing = counted(len(self.findings.pairs) - test.n, "pair")
        if not self.edit:
            return f"On {choosing}, no head or neuron was found that carries the model's answer."
        counts = {"neuron": self.edit.get("clamp"), "head": self.edit.get("heads")}
        parts = listed([counted(len(chosen), noun) for noun, chosen in counts.items() if chosen])
        opening = f"Knocking out {parts}, chosen on {choosing},"
        if self.under:
            opening = f"With {self.under}, knocking out {parts}, chosen on {choosing},"
        effect = f"{test.effect:+z.1f} nats [{test.low:+z.1f}, {test.high:+z.1f}]"
        if not test.holds:
            return (
                f"{opening} has no sure effect on {test.n:,} others: {effect} towards {self.goal}, beside "
                f"{test.control:+z.1f} for as many random ones."
            )
        way = "towards" if test.effect > 0 else "away from"
        sentence = (
            f"{opening} moves the answer {way} {self.goal} on {test.n:,} others, by {effect}. As many random ones "
            f"move it by {test.control:+z.1f}."
        )
        if self.made_for.prompt.directed:
            sentence += f" The model is then right on {test.edited_right:,} of them, against {test.right:,} before."
        return sentence

    def to_dict(self) -> dict[str, Any]:
        """What `numlens locate --json` prints."""
        return {
            **asdict(self.made_for),
            "title": self.title,
            "under": self.under or None,
            "notes": self.notes,
            "finding": self.sentence,
            "edit": self.edit,
            "flags": self.flags,
            "test": asdict(self.test) | {"holds": self.test.holds},
            **{name: records(getattr(self, name)) for name in ("flow", "heads", "neurons", "rows")},
        }

    @classmethod
    def load(cls, where: str | Path) -> "Located":
        """From a file, or by a saved or recorded one's name."""
        return LOCATED.load(where)


def _entry(result: Located) -> Entry:
    entry = result.made_for.entry(result.title, counted(len(result.findings.pairs), "pair"))
    return entry.opened_on("Neurons", "located", view="locate")


LOCATED = Store.of(Located, "set of located parts", "located", _entry)
