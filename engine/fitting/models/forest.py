"""Extra trees that leave whole clusters out of each bag, so that out-of-bag errors are as large as new ones."""

from collections.abc import Iterable

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from coverlens.engine.core.arrays import Floats, Ints, Mask

BAG_SHARE = 0.6
MOST_BAG_ROWS = 50_000
MOST_LEAVES = 12_000
MOST_SPLIT_CANDIDATES = 100
LEADING_COLUMNS = 40
SCREENING_ROWS = 3_000


class Forest:
    def __init__(self, trees: int, leaf_rows: int, column_share: float, random: np.random.Generator) -> None:
        self.trees = trees
        self.leaf_rows = leaf_rows
        self.column_share = column_share
        self.random = random

    def fit_predict(self, columns: Floats, target: Floats, units: Ints) -> tuple[Floats, Floats]:
        """Each row's mean vote and the votes' standard deviation, among the trees that did not see its unit."""
        columns = np.ascontiguousarray(columns, dtype=np.float32)
        bag_rows = min(BAG_SHARE * len(target), MOST_BAG_ROWS)
        # Each unit's bags follow a random turn order, so every row is left out equally often.
        turns = self.random.permuted(np.tile(np.arange(self.trees, dtype=np.uint8), (units.max() + 1, 1)), axis=1)
        bags = [turn[units] < max(1, round(self.trees * bag_rows / len(target))) for turn in turns.T]
        bags = [bag for bag in bags if bag.any()]
        self._trees = [
            ExtraTreeRegressor(
                min_samples_leaf=max(self.leaf_rows, int(np.ceil(bag_rows / MOST_LEAVES))),
                max_features=min(int(np.ceil(self.column_share * columns.shape[1])), MOST_SPLIT_CANDIDATES),
                random_state=self.random.integers(2**31),
            ).fit(columns[bag], target[bag], check_input=False)
            for bag in bags
        ]
        return self._vote(columns, (~bag for bag in bags))

    def predict(self, columns: Floats) -> tuple[Floats, Floats]:
        return self._vote(np.ascontiguousarray(columns, dtype=np.float32), [slice(None)] * len(self._trees))

    def importance(self) -> Floats:
        return np.mean([tree.feature_importances_ for tree in self._trees], axis=0)

    def _vote(self, columns: Floats, voting_rows: Iterable[Mask | slice]) -> tuple[Floats, Floats]:
        count, total, squares = np.zeros((3, len(columns)))
        for tree, rows in zip(self._trees, voting_rows, strict=True):
            votes = tree.predict(columns[rows], check_input=False)
            count[rows] += 1
            total[rows] += votes
            squares[rows] += votes**2
        mean = total / count.clip(min=1)
        return mean, np.sqrt((squares / count.clip(min=1) - mean**2).clip(min=0))


def leading_columns(columns: Floats, target: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """The columns that a small forest uses most, and their importance.

    A wide table is narrowed in steps, because many idle columns drown the weaker useful ones.
    """
    sample = random.permutation(len(target))[:SCREENING_ROWS]
    kept = np.arange(columns.shape[1])
    while True:
        forest = Forest(trees=10, leaf_rows=3, column_share=0.5, random=random)
        forest.fit_predict(columns[np.ix_(sample, kept)], target[sample], np.arange(len(sample)))
        importance = forest.importance()
        if len(kept) <= LEADING_COLUMNS:
            return kept, importance
        kept = kept[np.argsort(-importance, kind="stable")[: max(LEADING_COLUMNS, len(kept) // 3)]]
