"""Moving the uses of many values, in time that is linear however many of them one node takes."""

from typing import Self

from bridge import ir


class Rewiring:
    """Unchecked: the caller knows that the new value is in sight, and does not depend on the old one's users.

    Values know their new users at once. A node's inputs follow at `settle`, or when the block ends.
    """

    def __init__(self) -> None:
        self._moved: dict[ir.Value, ir.Value] = {}
        self._stale: set[ir.Node] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for node in list(self._stale):
            self.settle(node)

    def move(self, old: ir.Value, new: ir.Value) -> None:
        self._moved[old] = new
        for user in old.consumers():
            new._add_user(user)
            self._stale.add(user)
        old._users = None
        if (graph := new.graph) is not None:
            graph._ranks = None

    def settle(self, node: ir.Node) -> None:
        """Call this before reading a node's inputs, or removing it."""
        if node in self._stale:
            self._stale.remove(node)
            node._inputs = tuple([self._last(v) if v in self._moved else v for v in node._inputs])

    def _last(self, value: ir.Value) -> ir.Value:
        passed = []
        while value in self._moved:
            passed.append(value)
            value = self._moved[value]
        for each in passed:
            self._moved[each] = value
        return value
