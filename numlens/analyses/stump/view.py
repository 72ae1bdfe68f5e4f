"""What a search for stumpers shows."""

from dataclasses import asdict

import pandas as pd

from numlens.analyses.stump.study import Stumped
from numlens.analyses.sweep.choosing import pair_table
from numlens.views.view import Finding, Origin, Part, View


def stump_view(result: Stumped) -> View:
    facts = f"{result.made_for}. {result.setting}: a share of {result.rate}, against {result.random_rate}."
    parts: list[Part] = [Finding(result.sentence), Origin(facts, result.recorded)]
    if result.found:
        parts.append(pair_table("stumpers", pd.DataFrame(map(asdict, result.found)), result.made_for))
    return View("Stump", parts)
