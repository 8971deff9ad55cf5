"""Extra trees that leave whole clusters out of each bag, so that out-of-bag errors are as large as new ones."""

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.fitting.models.trees import Trees, total

BAG_SHARE = 0.6
MOST_BAG_ROWS = 50_000
MOST_LEAVES = 12_000
# The last splits of a large tree take much of its time, and mostly fit noise.
BAG_ROWS_PER_SPLIT_ROW, MOST_SPLIT_ROWS = 1_000, 6
MOST_SPLIT_CANDIDATES = 100
LEADING_COLUMNS = 40
SCREENING_ROWS = 3_000


class Forest:
    def __init__(self, size: int, leaf_rows: int, column_share: float) -> None:
        self.size = size
        self.leaf_rows = leaf_rows
        self.column_share = column_share

    def fit_predict(
        self, columns: Floats, target: Floats, units: Ints, random: np.random.Generator, ranks_columns: bool = False
    ) -> tuple[Floats, Floats]:
        """Each row's mean vote and the votes' standard deviation, among the trees that did not see its unit."""
        columns = np.ascontiguousarray(columns, dtype=np.float32)
        bag_rows = min(BAG_SHARE * len(target), MOST_BAG_ROWS)
        # Each unit's bags follow a random turn order, so every row is left out equally often.
        turns = random.permuted(np.tile(np.arange(self.size, dtype=np.uint8), (units.max() + 1, 1)), axis=1)
        bags = [turn[units] < max(1, round(self.size * bag_rows / len(target))) for turn in turns.T]
        bags = [bag for bag in bags if bag.any()]
        fitted = [
            ExtraTreeRegressor(
                min_samples_leaf=max(self.leaf_rows, int(np.ceil(bag_rows / MOST_LEAVES))),
                min_samples_split=int(np.clip(np.ceil(bag_rows / BAG_ROWS_PER_SPLIT_ROW), 2, MOST_SPLIT_ROWS)),
                max_features=min(int(np.ceil(self.column_share * columns.shape[1])), MOST_SPLIT_CANDIDATES),
                random_state=random.integers(2**31),
            ).fit(columns.compress(bag, axis=0), target.compress(bag), check_input=False)
            for bag in bags
        ]
        self.trees = Trees.of_forest(fitted)
        if ranks_columns:
            self.importance = np.mean([tree.feature_importances_ for tree in fitted], axis=0)
        count, summed, squares = np.zeros((3, len(columns)))
        for tree, bag in zip(fitted, bags, strict=True):
            unseen = np.flatnonzero(~bag)  # several times quicker to index with than a random mask
            votes = tree.predict(columns.take(unseen, axis=0), check_input=False)
            count[unseen] += 1
            summed[unseen] += votes
            squares[unseen] += votes**2
        return _mean_and_spread(summed, squares, count.clip(min=1))

    def predict(self, columns: Floats) -> tuple[Floats, Floats]:
        votes = self.trees.votes(columns)
        return _mean_and_spread(total(votes), total(votes**2), len(votes))


def _mean_and_spread(summed: Floats, squares: Floats, count: Floats | int) -> tuple[Floats, Floats]:
    mean = summed / count
    return mean, np.sqrt((squares / count - mean**2).clip(min=0))


def leading_columns(columns: Floats, target: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """The columns that a small forest uses most, and their importance.

    A wide table is narrowed in steps, because many idle columns drown the weaker useful ones.
    """
    sample = random.permutation(len(target))[:SCREENING_ROWS]
    kept = np.arange(columns.shape[1])
    while True:
        forest = Forest(size=10, leaf_rows=3, column_share=0.5)
        forest.fit_predict(
            columns[np.ix_(sample, kept)], target[sample], np.arange(len(sample)), random, ranks_columns=True
        )
        importance = forest.importance
        if len(kept) <= LEADING_COLUMNS:
            return kept, importance
        kept = kept[np.argsort(-importance, kind="stable")[: max(LEADING_COLUMNS, len(kept) // 3)]]
