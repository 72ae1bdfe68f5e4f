"""Token sequences merged where they begin alike, so that a shared token is computed once."""

from collections.abc import Iterable, Sequence

import numpy as np

ROOT = -1


class Tree:
    """A trie of tokens. Nodes are numbered as they are added, so a parent precedes its children."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self.depths: list[int] = []
        self._nodes: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, tokens: Iterable[int], after: int = ROOT) -> list[int]:
        """Add a sequence and return the node of each of its tokens."""
        path = []
        for token in tokens:
            if (after, token) not in self._nodes:
                self._nodes[after, token] = len(self)
                self.tokens.append(token)
                self.parents.append(after)
                self.depths.append(0 if after == ROOT else self.depths[after] + 1)
            after = self._nodes[after, token]
            path.append(after)
        return path

    def child(self, node: int, token: int) -> int | None:
        return self._nodes.get((node, token))

    def prune(self, start: int, tips: Iterable[int]) -> dict[int, int]:
        """Of the nodes from `start` on, keep those that lead to a tip. Gives their new numbers by their old ones."""
        kept = set()
        for node in tips:
            while node >= start:
                kept.add(node)
                node = self.parents[node]
        survivors = [(node, self.parents[node], self.tokens[node]) for node in sorted(kept)]
        for node in range(start, len(self)):
            self._nodes.pop((self.parents[node], self.tokens[node]), None)
        del self.tokens[start:], self.parents[start:], self.depths[start:]
        renumbered: dict[int, int] = {}
        for node, parent, token in survivors:
            (renumbered[node],) = self.add([token], after=renumbered.get(parent, parent))
        return renumbered

    def start_apart(self) -> None:
        """Sequences that are added from now on share no node with the earlier ones, so each can have its own edits."""
        self._nodes = {key: node for key, node in self._nodes.items() if key[0] != ROOT}

    def path(self, node: int) -> list[int]:
        """The nodes from the root down to this one."""
        path = []
        while node != ROOT:
            path.append(node)
            node = self.parents[node]
        return path[::-1]

    def split(self, wanted: Iterable[int], changed: Iterable[int]) -> tuple[list[int], list[int]]:
        """Of the nodes that `wanted` depend on: those that a change leaves alone, and those it reaches."""
        needed: set[int] = set()
        for node in wanted:
            while node != ROOT and node not in needed:
                needed.add(node)
                node = self.parents[node]
        reached = set(changed)
        for node in sorted(needed):
            if self.parents[node] in reached:
                reached.add(node)
        return sorted(needed - reached), sorted(needed & reached)

    def visibility(self, nodes: Sequence[int]) -> np.ndarray:
        """[i, j] says whether nodes[i] may attend to nodes[j]. Each node's parent must come before it."""
        place = {node: i for i, node in enumerate(nodes)}
        visible = np.eye(len(nodes), dtype=bool)
        for i, node in enumerate(nodes):
            if self.parents[node] != ROOT:
                visible[i] |= visible[place[self.parents[node]]]
        return visible
