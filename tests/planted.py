"""Studies of planted scorers, whose margin is a known function of the two cues."""

import numpy as np

import numlens
from numlens.analyses.sweep.study import COLUMNS, StudyHeader
from numlens.analyses.sweep.table import describe_pairs
from numlens.engine.identity import Identity
from numlens.task.provenance import Provenance


def planted_study(scorer, pairs, noise=0.5, prompt="larger", seed=0):
    rows, rng = describe_pairs(pairs), np.random.default_rng(seed)
    rows = rows.assign(row=rows.index + 1, first_tokens=rows["first"].str.len(), second_tokens=rows["second"].str.len())
    margin, swapped = (scorer(rows) + noise * rng.normal(size=len(rows)) for _ in range(2))
    greedy = np.where(margin > 0, "first", "second")
    rows = rows.assign(
        margin=margin, swapped_margin=swapped, per_token_margin=margin / 5, probability=1.0, greedy=greedy
    )
    made_for = Provenance(Identity("planted", "r", "planted", "float32", "cpu"), numlens.Prompt.named(prompt))
    return numlens.Study(
        StudyHeader(made_for, "planted", len(rows), "2000-01-01", None), rows[list(COLUMNS)].astype(COLUMNS)
    )


def converts(rows):
    return rows["quantity_margin"]


def adds_unequal_cues(rows):
    return 1.5 * rows["number_cue"] + 0.6 * rows["unit_cue"]
