"""Pieces of the sentences that results write."""


def listed(names: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def counted(n: float, noun: str, plural: str | None = None) -> str:
    """As in "1 pair" and "1,000 pairs"."""
    return f"{round(n):,} {noun if round(n) == 1 else plural or noun + 's'}"
