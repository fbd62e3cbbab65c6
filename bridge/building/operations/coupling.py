"""The probabilities of classes from those of their pairs, by libsvm's iteration (Wu, Lin and Weng, 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bridge.building import subgraphs
from bridge.building.builder import Builder
from bridge.building.values import INT64, Value


@dataclass(frozen=True)
class Coupling:
    """The input has a double for each pair of the `count` classes: the probability of its first.

    libsvm stops well short of the solution, so each row must stop after the same round as there.
    """

    count: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        [wins], count = inputs, self.count
        places, unit = np.full((count, count), 2 * wins.width), np.eye(count)
        places[np.triu_indices(count, 1)] = np.arange(wins.width)
        places.T[np.triu_indices(count, 1)] = wins.width + np.arange(wins.width)
        listed = b.joined([wins, b("Sub", 1, wins), b("Mul", b.cut(wins, 0, 1, 1), 0)])
        own, others = (b("Gather", listed, order, axis=1) for order in (places, places.T))
        diagonal = b("ReduceSumSquare", others, axes=[2], keepdims=0)
        matrix = b("Sub", b("Mul", b("Unsqueeze", diagonal, axes=[2]), unit), b("Mul", own, others))

        def gaps(b: Builder, shares: Value) -> Value:
            terms = b("Mul", matrix, b("Unsqueeze", shares, axes=[1]))
            products = b("ReduceSum", terms, axes=[2], keepdims=0)
            return b("Sub", b("ReduceSum", b("Mul", shares, products), axes=[1]), products)

        def is_open(b: Builder, shares: Value) -> Value:
            return b("Greater", b("ReduceMax", b("Abs", gaps(b, shares)), axes=[1]), 0.005 / count)

        def turn(b: Builder, shares: Value, rounds: Value) -> list[Value]:
            moved = shares
            for only in unit:
                step = b("Mul", b("Div", gaps(b, moved), diagonal), only)
                moved = b("Div", b("Add", moved, step), b("Add", b("ReduceSum", step, axes=[1]), 1))
            return [b("Where", is_open(b, shares), moved, shares), b("Add", rounds, 1)]

        def more(b: Builder, shares: Value, rounds: Value) -> Value:
            left = b("Concat", b("Reshape", b.cast(is_open(b, shares), INT64), [-1]), [0], axis=0)
            return b("And", b("Greater", b("ReduceSum", left), 0), b("Less", rounds, max(100, count)))

        start = b("Add", b("Mul", diagonal, 0), 1 / count)
        return subgraphs.repeated(b, turn, [start, b.constant(0)], more)[:1]
