"""The views of the strategy probe, of one probed product, and of an adapter study."""

from numlens.analyses.multiplication.view import TITLE
from numlens.analyses.strategies import figures, preferences, results
from numlens.analyses.strategies.preferences import Probed, StrategyProbe
from numlens.analyses.strategies.results import AdapterStudy
from numlens.analyses.strategies.traces import NEUTRAL
from numlens.engine.identity import describe
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View


def probe_view(probe: StrategyProbe) -> View:
    terms = (
        "The reply is forced to open as each strategy would. Δloss is the opening's mean token loss less that of "
        f"“{NEUTRAL}”, and support is the softmax of −Δloss. A contrast sets a correct first step against one with a "
        "digit changed. The 95% intervals are over products: the dots show what the wording does. "
        f"{preferences.PUBLISHED}"
    )
    parts: list[Part] = [
        Finding(probe.sentence),
        Origin(f"{describe(probe.model)}; seed {probe.seed}.", probe in preferences.recorded_probes()),
        Chart("strategy-losses", figures.strategy_losses(probe)),
        Chart("step-contrasts", figures.step_contrasts(probe)),
        Note(terms),
        Table("strategy-probe", probe.table()),
        Table("strategy-openings", probe.opening_table()),
        Note(f"A trap item looks suited to one strategy, or to none. {probe.trap_sentence}"),
        Table("trap-items", probe.trap_table()),
    ]
    return View(TITLE, parts)


def probed_view(product: Probed, recorded: bool = False) -> View:
    margin = Note("The margin is log P(correct step) − log P(perturbed step), in nats.")
    origin = Origin(f"{describe(product.model)}.", recorded)
    return View(TITLE, [Finding(product.sentence), origin, Table("one-product", product.table()), margin])


def adapters_view(study: AdapterStudy) -> View:
    terms = (
        "An adapter is a low-rank update (LoRA), trained on worked products. The style-only control learns the same "
        "layout and the right products, with no working. Each kind's first run is tested. Brackets hold 95% intervals, "
        f"and differences are paired by problem. {results.PUBLISHED}"
    )
    cosines = (
        f"{study.cosine_sentence} Cosines are between the updates B·A, over all layers. Adapters of one run start from "
        "the same A and see the same problems, which alone makes them alike. Such pairs make the blocks on the "
        "diagonal and the table's last row only."
    )
    losses = f"The training loss of each of {len(study.adapters)} adapters, on traces that it has not yet seen."
    parts: list[Part] = [
        Finding(study.sentence),
        Origin(f"{describe(study.model)}. {study.size}", study == results.recorded_adapter_study()),
        Chart("adapter-accuracy", figures.adapter_accuracy(study)),
        Table("adapter-accuracy", study.accuracy_table()),
        Note(terms),
        Chart("update-cosines", figures.update_cosines(study), study.cosine_sentence),
        Table("update-cosines", study.cosine_table()),
        Note(cosines),
        Chart("adapter-losses", figures.adapter_losses(study), losses),
        Table("adapter-replies", study.reply_table()),
    ]
    return View(TITLE, parts)
