"""What this machine's processor can do, by the system's word and not by that of the code under test."""

import re
from pathlib import Path

_INFO = Path("/proc/cpuinfo")


def has(flag):
    """False on any system but Linux."""
    return _INFO.exists() and bool(re.search(rf"^flags\b.*\b{flag}\b", _INFO.read_text(), re.M))
