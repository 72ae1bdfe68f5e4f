"""What the study of a task's neurons finds, as plain data. Accuracies are on test prompts."""

from dataclasses import dataclass

from numlens.core.intervals import Estimate
from numlens.core.result import Result
from numlens.prose import counted


@dataclass(frozen=True)
class Knockout(Result):
    """Accuracy without some neurons, beside its matched controls."""

    shown_by = "neurons.view:knockout_view"

    name: str
    neurons: float  # knocked out in a prompt, on average, over all its decisions
    accuracy: Estimate
    ablated_accuracy: Estimate
    random_accuracy: Estimate  # with as many random neurons of the same layers, drawn anew for each prompt
    other_accuracy: Estimate | None  # with as many other kept neurons
    cost: Estimate  # the paired loss of accuracy
    random_cost: Estimate
    lead_change: Estimate  # of the right token's lead, in logits, summed over a prompt's decisions
    random_lead_change: Estimate

    @property
    def sentence(self) -> str:
        return (
            f"Knocking out {self.name} takes accuracy from {self.accuracy.value:.0%} to "
            f"{self.ablated_accuracy.value:.0%} on {counted(self.accuracy.n, 'held-out prompt')}; as many "
            f"random neurons leave it at {self.random_accuracy.value:.0%}."
        )

    def row(self) -> dict[str, object]:
        return {
            "knocked out": self.name,
            "neurons": round(self.neurons),
            "n": self.accuracy.n,
            "accuracy": str(self.accuracy),
            "ablated": str(self.ablated_accuracy),
            "random neurons": str(self.random_accuracy),
            "other kept neurons": str(self.other_accuracy or ""),
            "change of lead": str(self.lead_change),
            "change of lead, random": str(self.random_lead_change),
        }


@dataclass(frozen=True)
class Faithfulness:
    """(L(kept) − L(none)) / (L(all) − L(none)), with the other neurons at their means, on right answers."""

    kept: Estimate
    random: Estimate | None  # keeping as many random neurons of the same layers
    kept_accuracy: Estimate
    none_accuracy: Estimate


@dataclass(frozen=True)
class Failures:
    """Held-out decisions, through the neurons whose rule the problem satisfies. Right ones are matched by place."""

    right_boost: Estimate  # those neurons' summed direct share of the correct token's logit
    wrong_boost: Estimate
    right_neurons: Estimate  # how many there are
    wrong_neurons: Estimate
    right_boosts: list[float]
    wrong_boosts: list[float]
    problems: list[str]  # of the wrong decisions

    @property
    def sentence(self) -> str:
        right = self.right_boost
        wrong = self.wrong_boost
        if wrong.high < right.low:
            size = "smaller"
        elif wrong.low > right.high:
            size = "larger"
        else:
            size = "not clearly smaller"
        return (
            f"Where the model errs, its heuristics' boost of the correct token is {size}: {wrong.value:z.1f} logits "
            f"against {right.value:z.1f} where it is right, from {self.wrong_neurons.value:.0f} neurons against "
            f"{self.right_neurons.value:.0f}."
        )


@dataclass(frozen=True)
class Findings:
    #: Spearman's, over the patched neurons, between attribution and real patching on the same prompts.
    rank_correlation: Estimate | None
    faithfulness: Faithfulness | None  # None with too few right answers
    knockouts: list[Knockout]
    failures: Failures | None  # for arithmetic, given enough right and wrong decisions
