"""Undo and redo for the talk in progress."""

from dataclasses import dataclass, field

from numlens.analyses.talk.talks import Talk

LONGEST = 100  # changes


@dataclass(frozen=True)
class Change:
    action: str  # in words, such as "remove a slide"
    before: Talk
    after: Talk


@dataclass
class History:
    """Each change keeps the talk before and after it. Talks share their slides, so that takes little room."""

    done: list[Change] = field(default_factory=list)
    undone: list[Change] = field(default_factory=list)

    def shared(self, talk: Talk) -> Talk:
        """A talk that was read from its file, as the history's own copy if it has not changed since."""
        for change in (*self.done[-1:], *self.undone[-1:]):
            if talk.is_same(change.after):
                return change.after
        return talk

    def add(self, change: Change) -> None:
        self.done = [*self.done, change][-LONGEST:]
        self.undone = []

    def undo(self, talk: Talk) -> Talk:
        return _take_back(talk, self.done, self.undone)

    def redo(self, talk: Talk) -> Talk:
        return _take_back(talk, self.undone, self.done)


def _take_back(talk: Talk, changes: list[Change], opposite: list[Change]) -> Talk:
    """Revert the last of `changes`. That is a change too, and reverting it in turn is what redo does."""
    if not changes:
        return talk
    last = changes[-1]
    reverted = talk.undoing(last.before, last.after)
    changes.pop()
    opposite.append(Change(last.action, talk, reverted))
    return reverted
