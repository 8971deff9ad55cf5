"""Fitted trees as plain arrays, which mean the same under any version of scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.tree import DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, Tree

from coverlens.engine.core.arrays import Floats, Ints

# Under this, handing each tree to scikit-learn costs more than its speed saves.
FEW_ROWS = 300


@dataclass(frozen=True)
class Trees:
    """Nodes in depth-first order. A row goes to the next node if its column is at most `number`, else `jump` on."""

    starts: Ints
    column: Ints
    number: Floats
    """A threshold or, at a leaf, the vote. Float32, as the columns are."""
    jump: Ints
    """0 at a leaf."""

    @classmethod
    def of_forest(cls, estimators: Sequence[Any]) -> Self:
        trees = (each.tree_ for each in estimators)
        return cls.of_nodes(
            [(t.children_right < 0, t.feature, t.threshold, t.value[:, 0, 0], t.children_right) for t in trees]
        )

    @classmethod
    def of_booster(cls, booster: Any, output: int = 0) -> Self:
        """Its prediction is the sum of the votes."""
        first = np.zeros(1, dtype=booster._predictors[0][0].nodes.dtype)
        first["is_leaf"], first["value"] = 1, booster._baseline_prediction[0, output]
        trees = [first, *(each[output].nodes for each in booster._predictors)]
        return cls.of_nodes(
            [(t["is_leaf"] == 1, t["feature_idx"], t["num_threshold"], t["value"], t["right"]) for t in trees]
        )

    @classmethod
    def of_nodes(cls, trees: Sequence[tuple[np.ndarray, ...]]) -> Self:
        """For each tree's nodes: whether it is a leaf, its column, threshold and vote, and its right child."""
        sizes = np.array([len(tree[0]) for tree in trees])
        column, number, jump = [], [], []
        for is_leaf, feature, threshold, vote, right in trees:
            column.append((feature * ~is_leaf).astype(np.uint16))
            number.append(np.where(is_leaf, vote, threshold).astype(np.float32))
            jump.append(((right - np.arange(len(right))) * ~is_leaf).astype(np.uint32))
        return cls(sizes.cumsum() - sizes, _smallest(column), np.concatenate(number), _smallest(jump))

    def votes(self, columns: Floats) -> Floats:
        """Trees × rows."""
        columns = np.ascontiguousarray(columns, dtype=np.float32)
        if len(columns) < FEW_ROWS:
            return self.number[self._walk(columns)].astype(float)
        ends = [*self.starts[1:], len(self.jump)]
        leaves = [
            start + self._tree(start, end, columns.shape[1]).apply(columns)
            for start, end in zip(self.starts, ends, strict=True)
        ]
        return self.number[np.array(leaves)].astype(float)

    def _walk(self, columns: Floats) -> Ints:
        nodes, rows = np.repeat(self.starts[:, None], len(columns), axis=1), np.arange(len(columns))
        while (jump := self.jump[nodes]).any():
            nodes += np.where(columns[rows, self.column[nodes]] <= self.number[nodes], jump > 0, jump)
        return nodes

    def _tree(self, start: int, end: int, width: int) -> Any:
        """Made afresh for each batch, as it is ten times the size of the arrays."""
        jump, places = self.jump[start:end], np.arange(end - start)
        if (places + jump).max() >= len(places) or self.column[start:end].max() >= width:
            raise ValueError("a tree points outside itself")  # compiled code would follow it
        nodes = np.zeros(len(places), dtype=NODE_DTYPE)
        nodes["left_child"], nodes["right_child"] = np.where(jump, places + 1, -1), np.where(jump, places + jump, -1)
        nodes["feature"], nodes["threshold"] = self.column[start:end], self.number[start:end]
        tree = Tree(*_tree_arguments(width))
        tree.__setstate__(
            {"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": np.zeros((len(nodes), 1, 1))}
        )
        return tree


def total(votes: Floats) -> Floats:
    """Tree by tree: NumPy sums a lone row in another order than a batch, and the last bit can decide a split."""
    summed = np.zeros(votes.shape[1])
    for vote in votes:
        summed += vote
    return summed


@cache
def _tree_arguments(width: int) -> tuple[Any, ...]:
    """Read off a fitted tree, as they are private and change between versions."""
    return DecisionTreeRegressor().fit(np.zeros((1, width)), [0]).tree_.__reduce__()[1]


def _smallest(parts: list[Ints]) -> Ints:
    whole = np.concatenate(parts)
    return whole.astype(np.min_scalar_type(whole.max()))
