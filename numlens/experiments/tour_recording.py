"""Record what the tour needs beyond the example pairs and the studies: its dials and its repair."""

from itertools import product
from pathlib import Path

from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.engine.model import Model
from numlens.experiments.compare import compare
from numlens.experiments.tour_edits import DECADES, FILE, PAIRS, Dialled, RecordedEdits, Repaired
from numlens.progress import Progress, silent
from numlens.store import files
from numlens.subspaces.stored import CUES


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    settings, dials = list(product(PAIRS, CUES, DECADES)), []
    for done, (texts, cue, decades) in enumerate(settings):
        progress("Turning the tour's dials", done, len(settings))
        dials.append(Dialled.of(compare(model, *texts, shift={cue: decades})))
    repairs = [Repaired.of(compare(model, *texts, repair=True)) for texts in PAIRS]
    edits = RecordedEdits(Provenance(model.identity, Prompt()), dials, repairs)
    files.write(out / FILE, files.to_json("tour", edits))
    return [out / FILE]
