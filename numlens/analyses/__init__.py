"""One folder for each question: `study.py` runs it, `view.py` shows it, and `command.py` is its command.

These lists name their parts without importing them, so that `numlens --help` stays quick.
"""

from pkgutil import resolve_name
from typing import Any

COMMANDS = (
    "tipping.command:tipping",
    "tipping_map.command:tipping_map",
    "confounds.command:confounds",
    "conversion.command:conversion",
)
STORES = (
    "tipping_map.study:TIPPING_MAPS",
    "confounds.study:CONFOUNDS",
    "conversion.study:CONVERSIONS",
)
#: By the name that `numlens record --only` takes. Each is given the model, the folder and the progress.
RECORDERS = {
    "tipping": "tipping_map.study:record",
    "confounds": "confounds.study:record",
    "replies": "replies.study:record",
    "conversion": "conversion.study:record",
}


def resolve(name: str) -> Any:
    """What an entry of these lists names."""
    return resolve_name(f"{__name__}.{name}")
