"""What each kind of result shows outside the app: its sentence, its model, and its main figures and tables."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd
import plotly.graph_objects as go

from numlens import figures
from numlens.comparison.behaviour import Behaviour
from numlens.engine.identity import describe
from numlens.views.view import Chart, Finding, Origin, Table, View

if TYPE_CHECKING:
    from numlens.arithmetic.solutions import Solution
    from numlens.comparison.behaviour import Stumped
    from numlens.comparison.versus import PairVersus, StudyVersus
    from numlens.experiments.compare import Comparison
    from numlens.multiplication.strategies.preferences import StrategyProbe as Probe
    from numlens.multiplication.strategies.results import AdapterStudy
    from numlens.multiplication.studies import ProductStudy
    from numlens.neurons.catalogue import Catalogue
    from numlens.scales.analysis import ByLayer, Ranking
    from numlens.scales.layout import Layout
    from numlens.scales.measuring import Measurement
    from numlens.subspaces.findings import Maps, Rivals, Scan, Transfer

#: A sentence; the models behind it; and figures and tables by name.
Shows = tuple[str, list[Origin], dict[str, go.Figure | pd.DataFrame]]


def _by(*made_for: object) -> list[Origin]:
    return [Origin(f"{one}.") for one in made_for]


def _measured(*measurements: "Measurement") -> list[Origin]:
    return list(dict.fromkeys(Origin(one.provenance, one.recorded) for one in measurements))


def _comparison(result: "Comparison") -> Shows:
    sentence, edited = result.verdict.sentence, result.edited
    if edited and result.control:
        sentence += (
            f" With {result.edits}, the margin is {edited.margin:+z.2f}; random edits of the same size move it by "
            f"{result.control.change:.2f} on average."
        )
    names = result.pair.first.text, result.pair.second.text
    lens = figures.lens(result.lens, edited.lens if edited else None, result.control, names)
    return sentence, _by(result.made_for), {"lens": lens}


def _behaviour(found: Behaviour) -> Shows:
    shown = {}
    if len(found.by_margin):
        shown = {"margin-bins": figures.accuracy_by_margin(found), "cue-grid": figures.cue_grid(found)}
    shown["position-bias"] = figures.position_bias(found)
    return found.sentence, _by(found.study.about.made_for), shown


def _stumped(found: "Stumped") -> Shows:
    return found.sentence, _by(found.made_for), {"stumpers": pd.DataFrame(map(asdict, found.found))}


def _pair_versus(found: "PairVersus") -> Shows:
    return found.sentence, _by(*found.made_for), {"both-lenses": figures.versus_lens(found), "margins": found.rows}


def _study_versus(found: "StudyVersus") -> Shows:
    shown = {"both-accuracies": figures.versus_accuracy(found), "both-margins": figures.versus_margins(found)}
    return found.sentence, _by(*found.made_for), shown


def _maps(found: "Maps") -> Shows:
    shown = {f"{cue}-patching": figures.decision_map(found, cue, "patching") for cue in found.whole}
    return " ".join(map(found.sentence, found.whole)), _by(found.made_for), shown


def _scan(found: "Scan") -> Shows:
    shown = {f"by-{varied}": figures.scan_by(found, varied) for varied in ("layer", "token", "rank")}
    return found.sentence, _by(found.made_for), shown


def _rivals(found: "Rivals") -> Shows:
    return found.sentence, _by(found.made_for), {"rivals": figures.rivals(found)}


def _transfer(found: "Transfer") -> Shows:
    return found.sentence, _by(found.made_for), {"transfer": figures.transfer(found)}


def _catalogue(found: "Catalogue") -> Shows:
    shown = {
        "neuron-effects": figures.neuron_effects(found.select(), found.about.width),
        "knockouts": figures.knockouts(found.findings.knockouts),
    }
    return found.sentence, [Origin(f"{found.about.subject}.", found.recorded)], shown


def _solution(found: "Solution") -> Shows:
    drawn = {"digit-lens": figures.digit_lens, "votes": figures.votes} if found.steps else {}
    return found.sentence, _by(describe(found.model)), {name: draw(found.telling_step) for name, draw in drawn.items()}


def _layout(found: "Layout") -> Shows:
    shown = {"scale-map": figures.scale_map(found), "scale-matrix": figures.scale_matrix(found)}
    return found.sentence, _measured(found.measurement), shown


def _ranking(found: "Ranking") -> Shows:
    origins = _measured(*(result.measurement for result in found.results))
    return found.sentence, origins, {"scale-ranking": figures.scale_ranking(found)}


def _by_layer(found: "ByLayer") -> Shows:
    return found.sentence, _measured(found.measurement), {"scale-by-layer": figures.scale_by_layer(found)}


def _product_study(found: "ProductStudy") -> Shows:
    sources = [run.source for run in found.runs]
    models = dict.fromkeys(model for source in sources for model in (source.model, source.transcriber) if model)
    shown = {"load-curves": figures.load_curves(found.runs), "failure-kinds": figures.failure_kinds(found.runs)}
    return found.sentence, _by(*map(describe, models)), shown


def _probe(found: "Probe") -> Shows:
    shown = {"strategy-losses": figures.strategy_losses(found), "step-contrasts": figures.step_contrasts(found)}
    return found.sentence, _by(describe(found.model)), shown


def _adapter_study(found: "AdapterStudy") -> Shows:
    shown = {"adapter-accuracy": figures.adapter_accuracy(found), "update-cosines": figures.update_cosines(found)}
    return found.sentence, _by(describe(found.model)), shown


#: By the class's name, since importing some of the classes would import torch.
SHOWS: dict[str, Callable[[Any], Shows]] = {
    "Comparison": _comparison,
    "Curve": lambda found: (found.sentence, [], {"response-curve": figures.response_curve(found)}),
    "Study": lambda found: _behaviour(Behaviour(found)),
    "Behaviour": _behaviour,
    "Surrogates": lambda found: (found.sentence, [], {"surrogates": figures.surrogate_fits(found)}),
    "Stumped": _stumped,
    "PairVersus": _pair_versus,
    "StudyVersus": _study_versus,
    "Maps": _maps,
    "Scan": _scan,
    "Rivals": _rivals,
    "Transfer": _transfer,
    "Catalogue": _catalogue,
    "Knockout": lambda found: (found.sentence, [], {"knockouts": figures.knockouts([found])}),
    "Solution": _solution,
    "Layout": _layout,
    "Ranking": _ranking,
    "ByLayer": _by_layer,
    "ProductStudy": _product_study,
    "Probe": _probe,
    "AdapterStudy": _adapter_study,
}


def view_of(result: object) -> View:
    kind = next(one.__name__ for one in type(result).__mro__ if one.__name__ in SHOWS)
    sentence, origins, shown = SHOWS[kind](result)
    parts = [Chart(name, one) if isinstance(one, go.Figure) else Table(name, one) for name, one in shown.items()]
    return View(kind, [Finding(sentence), *origins, *parts])
