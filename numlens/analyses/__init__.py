"""One folder for each question: `study.py` runs it, `view.py` shows it, and `command.py` is its command.

These lists name their parts without importing them, so that `numlens --help` stays quick.
"""

from pkgutil import resolve_name
from typing import Any

#: In the order of `numlens --help`. Each is a function, or a Typer application for a command with subcommands.
COMMANDS = (
    "compare.command:truth",
    "compare.command:compare",
    "compare.command:neuron",
    "tipping.command:tipping",
    "tipping_map.command:tipping_map",
    "geometry.command:geometry",
    "gate.command:gate",
    "locate.command:locate",
    "confounds.command:confounds",
    "conversion.command:conversion",
    "families.command:families",
    "experiment.command:experiment",
    "versus.command:versus",
    "versus.command:series",
    "sweep.table_command:pairs",
    "sweep.command:sweep",
    "sweep.command:studies",
    "surrogates.command:surrogates",
    "decimals.command:decimals",
    "stump.command:stump",
    "thinking.command:thinking",
    "spelling.command:respell",
    "subspaces.command:subspaces",
    "neurons.command:neurons",
    "arithmetic.command:arithmetic",
    "arithmetic.command:greater_than",
    "scales.command:scales",
    "multiplication.command:multiply",
    "multiplication.command:multiplication",
    "strategies.command:strategies",
    "export.command:export",
    "models.command:saved",
    "models.command:models",
    "prepare.command:prepare",
    "prepare.command:record",
    "doctor.command:doctor",
)
#: Whose entries are listed, renamed and deleted as saved work. Each is a store, or a dictionary of stores.
STORES = (
    "sweep.study:STUDIES",
    "experiment.study:EXPERIMENTS",
    "tipping_map.study:TIPPING_MAPS",
    "geometry.study:GEOMETRIES",
    "gate.study:GATES",
    "locate.study:LOCATED",
    "confounds.study:CONFOUNDS",
    "conversion.study:CONVERSIONS",
    "spelling.study:SPELLINGS",
    "thinking.study:THINKING_STUDIES",
    "stump.study:STUMPS",
    "subspaces.library:FINDINGS",
    "neurons.catalogue:CATALOGUES",
    "neurons.knockouts:KNOCKOUTS",
    "families.dissociation:DISSOCIATIONS",
    "multiplication.studies:PRODUCT_STUDIES",
    "strategies.preferences:PROBES",
    "strategies.results:ADAPTER_STUDIES",
    "strategies.adapters:ADAPTERS",
    "talk.talks:TALKS",
)
#: By the name that `numlens record --only` takes. Each is given the model, the folder and the progress.
RECORDERS = {
    "families": "families.dissociating:record",
    "subspaces": "subspaces.recording:record",
    "examples": "compare.recording:record",  # with the tour's edits, so either name will do
    "neurons": "neurons.study:record_comparison",
    "arithmetic": "arithmetic.recording:record",
    "tipping": "tipping_map.study:record",
    "geometry": "geometry.study:record",
    "gate": "gate.running:record",
    "locate": "locate.search:record",
    "confounds": "confounds.study:record",
    "replies": "tipping_map.around_the_line:record",
    "experiment": "experiment.recording:record",
    "conversion": "conversion.study:record",
    "spelling": "spelling.study:record",
    "thinking": "thinking.study:record",
    "decimals": "decimals.recording:record",
    "scales": "scales.recording:record",
    "multiplication": "multiplication.recording:record",
    "strategies": "strategies.recording:record",
    "tour": "compare.recording:record",
}
#: What arithmetic supplies to the study of neurons, which lies below it and so cannot import it.
ARITHMETIC_TASK = "arithmetic.task:ArithmeticTask"


def resolve(name: str) -> Any:
    """What an entry of these lists names."""
    return resolve_name(f"{__name__}.{name}")
