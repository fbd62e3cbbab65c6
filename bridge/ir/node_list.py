"""A doubly linked list of nodes that may be edited while it is iterated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridge.ir.nodes import Node


class Link:
    """A place in the list. It outlives its node's stay, so that an iterator standing on it can go on."""

    __slots__ = ("next", "node", "previous")

    next: Link
    previous: Link
    node: Node | None


class NodeList:
    """A ring of links around `root`, which holds no node.

    An iterator visits the nodes that are inserted ahead of it, and never one that has been removed.
    """

    __slots__ = ("_listed", "length", "root")

    def __init__(self) -> None:
        self.root = root = Link()
        root.next = root.previous = root
        root.node = None
        self.length = 0
        self._listed: tuple[Node, ...] | None = None

    def listed(self) -> tuple[Node, ...]:
        """The nodes as they stand, kept until the next edit: a tuple is far quicker to walk than links."""
        if self._listed is None:
            self._listed = tuple(self)
        return self._listed

    def reorder(self, nodes: tuple[Node, ...]) -> None:
        """As removing every node and appending `nodes`, which are the same ones."""
        last = root = self.root
        for node in nodes:
            old = node._link
            assert old is not None
            old.node, old.previous, old.next = None, root, root
            node._link = link = Link()
            link.node, link.previous = node, last
            last.next = link
            last = link
        last.next, root.previous = root, last
        self._listed = nodes

    def insert(self, node: Node, before: Link) -> None:
        node._link = link = Link()
        link.node = node
        link.next = before
        link.previous = previous = before.previous
        previous.next = before.previous = link
        self.length += 1
        self._listed = None

    def remove(self, link: Link) -> None:
        link.previous.next = link.next
        link.next.previous = link.previous
        link.node = None
        self.length -= 1
        self._listed = None

    def __iter__(self) -> Iterator[Node]:
        link = root = self.root
        while (node := (link := link.next).node) is not None:
            yield node
            # A removed link's `next` may be stale; the nearest live link behind it knows what follows now.
            while link.node is None and link is not root:
                link = link.previous

    def __reversed__(self) -> Iterator[Node]:
        link = root = self.root
        while (node := (link := link.previous).node) is not None:
            yield node
            while link.node is None and link is not root:
                link = link.next
