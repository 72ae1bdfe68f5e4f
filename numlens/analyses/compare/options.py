"""The Compare page's link: a pair, its edits, and the one panel that is open under the balance."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from numlens.analyses.compare.examples import DEFAULT_PAIR
from numlens.analyses.geometry.grid import grid_of
from numlens.analyses.geometry.page import GeometryOptions
from numlens.analyses.tipping.curve import true_numeral
from numlens.errors import InputError
from numlens.interventions.options import EditOptions
from numlens.task.explanations import FamilyName
from numlens.task.prompts import distinct_pair
from numlens.views.links import Link, opening_choices


@dataclass(frozen=True)
class Tab:
    title: str
    options: tuple[str, ...]  # the choices that are made or seen in its panel


#: The panels, by their name in the link. To add one, add it here and to `panels.PANELS`. The page then draws its view;
#: one with widgets of its own also goes into `ui.panels.WITH_WIDGETS`. The first is open by default.
TABS = {
    "layers": Tab("Layers", ("lens", "all_layers")),
    "line": Tab("Tipping point", ("curve", "curve_edited")),
    "geometry": Tab("Geometry", ("shown_layer",)),
    "neurons": Tab("Neurons", ("neuron", "ablate", "silence", "family", "rule")),
    "heads": Tab("Heads and patches", ("patch", "source", "head")),
    "spellings": Tab("Spellings", ("spellings",)),
    "reply": Tab("Its reply", ("reply",)),
    "subspaces": Tab("Behind the dials", ("dial", "number", "unit")),
    "tools": Tab("Your own tools", ("vector", "check")),
}
FIRST_PANEL = next(iter(TABS))
PanelName = Literal[*TABS]  # type: ignore[valid-type]


def panel_of(option: str) -> str | None:
    """The panel that has this option's field. None for one on the first screen."""
    return next((name for name, tab in TABS.items() if option in tab.options), None)


class CompareOptions(EditOptions):
    page = "Compare"
    a: str = DEFAULT_PAIR[0]
    b: str = DEFAULT_PAIR[1]
    details: bool = False  # opens the line under the sentence
    panel: PanelName | None = None  # by default the one in which the link's other choices are seen
    lens: str | None = None  # a token's name or index, or "all"; by default where the answers part
    curve: Literal["first", "second"] | None = None  # the numeral to vary; by default the first, unless it thinks
    curve_edited: bool = False  # find the tipping point under the edits
    shown_layer: int | None = Field(None, ge=0)  # of the geometry; by default the middle one
    neuron: str | None = None  # the one whose map is shown
    family: FamilyName | None = None  # the one that is opened
    rule: int = 1  # the opened rule's place in that family's list
    dial: Literal["number", "unit"] | None = None  # whose curve is drawn; by default the one that is turned
    check: bool = False  # run the check with TransformerLens
    all_layers: bool = False  # this and the next two only open their panels
    spellings: bool = False
    reply: bool = False

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        implied = super()._implied(link)
        return implied if link.query else implied | opening_choices(cls.page, implied["model"])

    @classmethod
    def spelled(cls, name: str, value: object) -> list[str]:
        """A chosen pair stands in the link even if it is the default, so that it goes along to other pages."""
        return [str(value)] if name in ("a", "b") else super().spelled(name, value)

    @property
    def open_panel(self) -> str:
        if self.panel:
            return self.panel
        return next((name for name, tab in TABS.items() if self.changes(*tab.options)), FIRST_PANEL)

    @property
    def patch_alone(self) -> bool:
        """Whether the patch is the only edit. Beside others it is made apart, to be held against its estimate."""
        return [edit.option for edit in self.chosen_edits()] == ["patch"]

    @property
    def curve_dial(self) -> str:
        if self.dial:
            return self.dial
        return "number" if self.number_shift and not self.unit_shift else "unit"

    @property
    def varied_first(self) -> tuple[str, str]:
        return (self.b, self.a) if self.curve == "second" else (self.a, self.b)

    @property
    def why_no_tipping(self) -> str:
        """Why the tipping point is not sought; empty if it is."""
        try:
            true_numeral(distinct_pair(*self.varied_first))
            self.asked.require_direction()
        except InputError as error:
            return str(error)
        if self.asked.think and not self.curve:
            return "The model would think about each numeral, which takes minutes. Choose one to vary."
        return ""

    @property
    def for_geometry(self) -> GeometryOptions:
        return GeometryOptions(**{name: value for name, value in self if name in GeometryOptions.model_fields})

    @property
    def why_no_geometry(self) -> str:
        """Empty if the pair's units have a geometry."""
        try:
            grid_of(self.for_geometry.geometry_setting)
        except InputError as error:
            return str(error)
        return ""

    @property
    def sweep_link(self) -> Link:
        """A new sweep of this model and prompt, under the edits that act together here."""
        shared = EditOptions.model_fields.keys() - {"patch"}
        kept = {name: values for name, values in self.link.query.items() if name in shared}
        return Link("Behaviour", kept).choosing(view="new sweep")
