"""The default classifier's trees. Each kind also predicts its training rows, from trees that did not see them."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import ExtraTreeClassifier

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.fitting.models.trees import Trees, total

TREE_CELLS = 2_000_000
"""Trees in the forest × cells in its table: small tables afford more trees."""
FEWEST_TREES_A_FOLD, MOST_TREES_A_FOLD = 12, 50
MOST_BAG_ROWS = 20_000
COLUMN_SHARE = 0.35
MOST_SPLIT_CANDIDATES = 40
# Boosters × rows × classes: a larger table gets one booster, and a small one a booster for each fold.
BOOSTED_CELLS = 24_000
MOST_BOOSTED_TREES = 800


class ClassForest:
    """Extra trees, grown until each leaf names one class."""

    def __init__(self, class_count: int) -> None:
        self.class_count = class_count

    def fit_predict(
        self, columns: Floats, classes: Ints, folds: Ints, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Rows × classes of votes, and each column's importance."""
        columns, fold_count = np.ascontiguousarray(columns, dtype=np.float32), int(folds.max()) + 1
        size = int(np.clip(TREE_CELLS / columns.size / fold_count, FEWEST_TREES_A_FOLD, MOST_TREES_A_FOLD))
        candidates = min(int(np.ceil(COLUMN_SHARE * columns.shape[1])), MOST_SPLIT_CANDIDATES)
        votes, importance, self.folds = np.zeros((len(classes), self.class_count)), np.zeros(columns.shape[1]), []
        for fold in range(fold_count):
            own, others, nodes = folds == fold, np.flatnonzero(folds != fold), []
            for _ in range(size):
                bag = random.permutation(others)[:MOST_BAG_ROWS]
                model = ExtraTreeClassifier(max_features=candidates, random_state=random.integers(2**31))
                tree = model.fit(columns[bag], classes[bag], check_input=False).tree_
                named = model.classes_[tree.value[:, 0].argmax(axis=1)]
                nodes.append(
                    (
                        tree.children_right < 0,
                        tree.feature.copy(),
                        tree.threshold.copy(),
                        named,
                        tree.children_right.copy(),
                    )
                )
                importance += model.feature_importances_
            self.folds.append(Trees.of_nodes(nodes))
            votes[own] = self._count(self.folds[-1], columns[own])
        return votes, importance / (importance.sum() or 1)

    def predict(self, columns: Floats) -> Floats:
        """As many votes as a training row gets."""
        return np.add.reduce([self._count(trees, columns) for trees in self.folds]) / len(self.folds)

    def _count(self, trees: Trees, columns: Floats) -> Ints:
        cells = np.arange(len(columns)) * self.class_count + trees.votes(columns).astype(np.intp)
        return np.bincount(cells.ravel(), minlength=len(columns) * self.class_count).reshape(-1, self.class_count)


class ClassBoosters:
    """Each stops when the fold that it leaves out no longer gains."""

    def __init__(self, class_count: int) -> None:
        self.class_count = class_count

    def fit_predict(self, columns: Floats, classes: Ints, folds: Ints, seed: int) -> tuple[Floats, Mask]:
        """Rows × classes of log odds, and which rows have them."""
        columns, cells = columns.astype(np.float32), len(classes) * (self.class_count - 1)
        count = int(np.clip(BOOSTED_CELLS // cells, 1, folds.max() + 1))
        odds = np.zeros((len(classes), self.class_count))
        self.boosters: list[list[Trees]] = []
        for fold in range(count):
            own = folds == fold
            # It must have seen every class, so one that lies in this fold alone is lent to it.
            known = ~own | ~np.isin(classes, classes[~own])
            model = HistGradientBoostingClassifier(
                max_iter=min(200, MOST_BOOSTED_TREES // self.class_count),
                learning_rate=0.12,
                max_leaf_nodes=int(np.clip(len(classes) // 200, 6, 31)),
                min_samples_leaf=int(np.clip(len(classes) // 50, 2, 20)),
                l2_regularization=1,
                max_features=0.4,
                max_bins=127,
                early_stopping=True,
                n_iter_no_change=8,
                tol=1e-4,
                random_state=seed,
            ).fit(columns[known], classes[known], X_val=columns[own], y_val=classes[own])
            self.boosters.append([Trees.of_booster(model, output) for output in range(model.n_trees_per_iteration_)])
            odds[own] = self._odds(self.boosters[-1], columns[own])
        return odds, folds < count

    def predict(self, columns: Floats) -> Floats:
        return np.add.reduce([self._odds(booster, columns) for booster in self.boosters]) / len(self.boosters)

    def _odds(self, booster: list[Trees], columns: Floats) -> Floats:
        """Two classes share one output."""
        outputs = [total(trees.votes(columns)) for trees in booster]
        return np.column_stack([np.zeros(len(columns))] * (len(outputs) == 1) + outputs)
