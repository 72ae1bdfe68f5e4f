"""Tournaments of quantities: how they are drawn, and what can be read from their margins without any fit."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from numlens.analyses.conversion.rivals import Sides
from numlens.core.intervals import Estimate, clustered_ratio
from numlens.errors import InputError
from numlens.quantities import read_unit
from numlens.quantities import settings as unit_settings
from numlens.quantities.generate import natural_numeral
from numlens.task.scorers import Texts

PLAYERS = 6  # quantities in a tournament
MATCHES = PLAYERS * (PLAYERS - 1) // 2
FOLDS = 4
#: A tournament has at most this many units, so that some come twice and differ in their numeral alone.
_UNITS = 4
#: Every numeral of two significant digits from 0.1 to 990.
_NUMERALS = np.array([natural_numeral(digits * 10.0**power) for power in range(-2, 2) for digits in range(10, 100)])
#: From how many decades between two units each group of them begins, and its name.
GAPS = {0: "0 or 1", 1.5: "2", 2.5: "3 or 4", 4.5: "5 or more"}
_LEAST_TOURNAMENTS = 5  # for a slope's interval


@dataclass(frozen=True)
class Match:
    """One pair of a tournament. Both margins are positive where the first is taken for the larger."""

    tournament: int
    first: str
    second: str
    margin: float
    swapped_margin: float


@dataclass(frozen=True)
class Triangle:
    """Edges are the margins of A over B, B over C and C over A, each averaged over both orders."""

    corners: tuple[str, str, str]
    edges: tuple[float, float, float]
    # Stored tests may hold triangles that were aimed at a circle: their predicted edges, and those of a second prompt.
    predicted: tuple[float, float, float] | None = None
    second_edges: tuple[float, float, float] | None = None

    @property
    def strength(self) -> float:
        """The weakest edge. It is positive in a circle."""
        return min(self.edges)


def unit_sizes(setting: str) -> dict[str, float]:
    """The log of each unit's size, smallest first."""
    chosen = unit_settings.setting(setting)
    if not chosen.units:
        raise InputError(f"The setting {chosen.name} has no units to convert. Choose one such as metric-length.")
    sizes = {name: float(np.log10(float(read_unit(name).size))) for name in (*chosen.units, *chosen.others)}
    return dict(sorted(sizes.items(), key=lambda item: item[1]))


def draw(setting: str, count: int, seed: int) -> list[tuple[str, str]]:
    """The pairs of `count` tournaments. A tournament's numerals come from its fold's share, evenly in their logs."""
    rng = np.random.default_rng(seed)
    units = list(unit_sizes(setting))
    # Of every five neighbouring numerals, one goes to each fold and one is left out.
    shares = rng.permuted(np.arange(len(_NUMERALS)).reshape(-1, FOLDS + 1), axis=1).T
    texts: list[tuple[str, str]] = []
    for tournament in range(count):
        share = shares[tournament % FOLDS]
        odds = np.log(1 + 1 / (10 + share % 90))
        numerals = _NUMERALS[rng.choice(share, PLAYERS, replace=False, p=odds / odds.sum())]
        chosen = np.resize(rng.permutation(units)[:_UNITS], PLAYERS)
        texts += combinations([f"{numeral} {unit}" for numeral, unit in zip(numerals, chosen, strict=True)], 2)
    return texts


def sides_of(texts: Texts, setting: str) -> Sides:
    sizes = unit_sizes(setting)
    places = {name: place for place, name in enumerate(sizes)}
    parts = [text.split(" ", 1) for pair in texts for text in pair]
    return Sides(
        np.log10([float(numeral) for numeral, _ in parts]).reshape(-1, 2),
        np.array([places[unit] for _, unit in parts]).reshape(-1, 2),
        np.array(list(sizes.values())),
    )


def _players(sides: np.ndarray) -> np.ndarray:
    """(tournaments, players), from a value for each side of each match. The first matches are player 0's."""
    opening = sides.reshape(-1, MATCHES, 2)[:, : PLAYERS - 1]
    return np.column_stack([opening[:, 0, 0], opening[:, :, 1]])


def _tables(margins: np.ndarray) -> np.ndarray:
    """(tournaments, players, players): each player's margin over each other."""
    tables = np.zeros((len(margins) // MATCHES, PLAYERS, PLAYERS))
    tables[:, *np.triu_indices(PLAYERS, 1)] = margins.reshape(-1, MATCHES)
    return tables - tables.swapaxes(1, 2)


def numeral_slopes(sides: Sides, margins: np.ndarray) -> dict[str, Estimate]:
    """The nats that a tenfold numeral gains with all else fixed, by the decades between the two units.

    Two players with one unit meet the same opponents, so their margins over one differ by their numerals alone. One
    of them counts as an opponent too, with a margin of 0 over itself. The intervals hold together at 95%.
    """
    numerals = _players(sides.numerals)
    units = _players(sides.units)
    tables = _tables(margins)
    contrasts = []
    for player, other in combinations(range(PLAYERS), 2):
        (tournaments,) = np.nonzero(units[:, player] == units[:, other])
        for opponent in set(range(PLAYERS)) - {player}:
            gaps = np.abs(sides.sizes[units[tournaments, player]] - sides.sizes[units[tournaments, opponent]])
            decades = numerals[tournaments, player] - numerals[tournaments, other]
            gains = tables[tournaments, player, opponent] - tables[tournaments, other, opponent]
            group = np.searchsorted(list(GAPS), gaps, side="right") - 1
            columns = {"group": group, "tournament": tournaments, "products": decades * gains, "squares": decades**2}
            contrasts.append(pd.DataFrame(columns))
    sums = pd.concat(contrasts).groupby(["group", "tournament"]).sum()
    return {
        list(GAPS.values())[group]: clustered_ratio(rows["products"].to_numpy(), rows["squares"].to_numpy(), len(GAPS))
        for group, rows in sums.groupby("group")
        if len(rows) >= _LEAST_TOURNAMENTS
    }


def triangles_in(texts: Texts, margins: np.ndarray, least: float) -> list[Triangle]:
    """The tournaments' triangles whose weakest edge is above `least`, or else the strongest. The strongest is first."""
    players = _players(np.array(texts))
    tables = _tables(margins)
    ways = [corners for a, b, c in combinations(range(PLAYERS), 3) for corners in ((a, b, c), (a, c, b))]
    corners = np.array(ways)
    edges = tables[:, corners, np.roll(corners, -1, axis=1)]  # (tournaments, ways, 3)
    strengths = edges.min(2)
    strongest = np.argsort(-strengths, axis=None, kind="stable")[: max(1, int((strengths > least).sum()))]
    return [
        Triangle(tuple(players[tournament, corners[way]].tolist()), tuple(edges[tournament, way].tolist()))
        for tournament, way in zip(*np.unravel_index(strongest, strengths.shape), strict=True)
    ]
