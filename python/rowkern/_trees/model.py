"""A model of rowkern's own trees."""

from __future__ import annotations

import math
import operator
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import empty
from .._context import Context, check_context, default_context
from .._host import is_lazy
from .._objective import Objective, built_in
from .._training import model
from .._training.data import check_index, table
from .._training.offset import checked_offset
from .._training.progress import History
from . import describe, hardware
from .definition import objective_from
from .features import Schema

if TYPE_CHECKING:
    import xgboost

_VALUES, _MARGINS, _, _LEAVES = range(4)  # rk_prediction
_KEPT_PREDICTORS = 4

Rounds = tuple[int, int] | None


class Model(model.Model):
    """Trees from `rowkern.trees.train`. Any number of threads may predict with it.

    Features are matched by name where `X` and the model both have names, and so are categories; one
    that training did not see counts as missing. Results are float32 arrays of the kind of `X`, and
    are computed where `X` is unless `context` says otherwise. `iteration_range` is (begin, end) in
    rounds, and an end of 0 stands for the last. `model[begin:end]` is a model of those rounds.
    """

    def __init__(
        self,
        handle: _core.Model,
        objective: Objective | None = None,
        history: History | None = None,
        threads: int | None = None,
    ) -> None:
        definition, width, intercept, self._vector_leaves, self._rounds, self._trees = handle.info()
        super().__init__(objective or objective_from(definition), np.frombuffer(intercept), history)
        self._handle, self._threads = handle, threads
        self._attributes = dict(handle.attributes())
        self._schema = Schema.of(handle, width, float(self._attributes.get("missing", "nan")))
        self._predictors: dict[Context, _core.Predictor] = {}
        # The predictor for a few rows, and the default context of the process that made it.
        self._quick: tuple[Context | None, Any] = None, None

    @property
    def rounds(self) -> int:
        return self._rounds

    @property
    def features(self) -> int:
        return self._schema.width

    @property
    def feature_names(self) -> list[str] | None:
        return None if self._schema.names is None else list(self._schema.names)

    @property
    def categories(self) -> dict[str | int, list[str] | None]:
        """For each categorical feature, the names of its categories in the order of their codes."""
        names = self._schema.names or range(self.features)
        return {names[f]: list(c.names) if c else None for f, c in self._schema.categories.items()}

    @property
    def best_iteration(self) -> int | None:
        """The round that early stopping chose, if any, counted from 0."""
        best = self._attributes.get("best_iteration")
        return None if best is None else int(best)

    @property
    def best_score(self) -> float | None:
        """The watched metric in that round."""
        best = self._attributes.get("best_score")
        return None if best is None else float(best)

    # ---- Predicting ----

    def predict(
        self,
        X: Any,
        offset: Any = None,
        *,
        iteration_range: Rounds = None,
        context: Context | None = None,
    ) -> Any:
        """The margins, through the objective's link. For Dask's collections it is lazy."""
        return self._predict(_VALUES, X, offset, iteration_range, context)

    def margin(
        self,
        X: Any,
        offset: Any = None,
        *,
        iteration_range: Rounds = None,
        context: Context | None = None,
    ) -> Any:
        """The margins with `offset`, of shape (rows,) or (rows, outputs). For Dask it is lazy."""
        return self._predict(_MARGINS, X, offset, iteration_range, context)

    def apply(
        self, X: Any, *, iteration_range: Rounds = None, context: Context | None = None
    ) -> Any:
        """The number of each row's leaf in each tree, as int32 of the shape (rows, trees)."""
        return self._predict(_LEAVES, X, None, iteration_range, context)

    def _make_quick(self) -> _core.Predictor | None:
        home, quick = default_context(), None
        if self._schema.takes_matrices and math.isnan(self._schema.missing):
            quick = self._predictor(hardware.with_threads(home, self._threads))
        self._quick = home, quick
        return quick

    def _predictor(self, context: Context) -> _core.Predictor:
        if (found := self._predictors.get(context)) is None:
            found = _core.Predictor(context, self._handle)
            self._predictors = dict(
                [*self._predictors.items(), (context, found)][-_KEPT_PREDICTORS:]
            )
        return found

    def _range(self, given: Rounds) -> tuple[int, int]:
        try:
            begin, end = map(operator.index, (0, 0) if given is None else given)
        except (TypeError, ValueError):
            raise TypeError(f"'iteration_range' must be two integers, got {given!r:.80}") from None
        if not 0 <= begin <= (end or self.rounds) <= self.rounds:
            raise ValueError(f"'iteration_range' is {given}, and there are {self.rounds} rounds")
        return begin, end or self.rounds

    def _predict(
        self, kind: int, X: Any, offset: Any, rounds: Rounds, context: Context | None
    ) -> Any:
        if offset is None and rounds is None and context is None and kind != _LEAVES:
            home, quick = self._quick
            if home is not default_context():
                quick = self._make_quick()
            if quick and (found := quick.few(X, kind == _MARGINS)) is not None:
                return found
        check_context(context)
        begin, end = self._range(rounds)
        if is_lazy(X) and kind != _LEAVES:
            from .._dask import lazy

            margin = lazy.margin(self if rounds is None else self[begin:end], X, offset)
            return margin if kind == _MARGINS else self.objective.predict(margin)
        X = table(X)
        rows, width = X.shape[0], len(self.intercept)
        if offset is not None:
            check_index(X, {"offset": offset})
            offset = checked_offset(offset, self.objective, (rows, width)[: 1 + (width > 1)])
        features = self._schema.encode(X)
        context = context or hardware.home_of(features.values, self._threads)
        if kind == _LEAVES:
            width = (end - begin) * (1 if self._vector_leaves else width)
        elif kind == _VALUES and width > 1 and self.objective.info.predicts_class:
            width = 1
        shape = rows if width == 1 and kind != _LEAVES else (rows, width)
        features = features.within(context)
        out = empty(
            features.values, shape, False, context, "int32" if kind == _LEAVES else "float32"
        )
        if rows and width:
            self._predictor(context).predict(features, kind, begin, end, offset, out)
        return out

    def __getitem__(self, rounds: slice) -> Self:
        if not isinstance(rounds, slice) or rounds.step not in (None, 1):
            raise TypeError(f"a model takes a slice of rounds, such as [:10], got {rounds!r:.80}")
        begin, end, _ = rounds.indices(self.rounds)
        handle = self._handle.slice(begin, max(begin, end))
        for name in ("best_iteration", "best_score"):
            handle.set_attribute(name, None)
        return type(self)(handle, self.objective, None, self._threads)

    # ---- Explaining ----

    def importances(self, kind: str = "gain") -> NDArray[np.float64]:
        """For each feature: its splits' "weight" (their number), "gain", "cover", "total_gain" or
        "total_cover"."""
        return np.frombuffer(self._handle.importance(kind))

    def _importances(self, kind: str | None) -> NDArray[np.float64]:
        values = self.importances(kind or "gain")
        return values / (values.sum() or 1)

    def explain(self, X: Any, offset: Any = None) -> Any:
        """SHAP values as a `shap.Explanation`, which with their base values add up to the margins.

        `offset` goes into the base values. Plots name the categories. It needs shap and XGBoost.
        """
        import shap
        import xgboost

        matrix = self.to_matrix(X)
        booster = self.to_xgboost(margins=True, names=False)
        parts = np.moveaxis(booster.predict(xgboost.DMatrix(matrix), pred_contribs=True), -1, 1)
        base = parts[:, -1]
        if offset is not None:
            check_index(X, {"offset": offset})
            base += checked_offset(offset, self.objective, base.shape)
        shown = describe.with_names(matrix, self._schema)
        return shap.Explanation(parts[:, :-1], base, matrix, shown, feature_names=self._labels())

    def trees_to_dataframe(self) -> Any:
        """A pandas frame with a row for each node."""
        outputs = len(self.intercept)
        each = 1 if self._vector_leaves else outputs
        return describe.frame(
            self._handle, self._schema, self._labels(), self._trees, each, outputs
        )

    def plot_history(self, metric: str | None = None) -> Any:
        """A matplotlib figure of a metric after each round, or of all, for each evaluation set."""
        return describe.plot_history(self.history, metric)

    def plot_importance(self, kind: str = "gain", most: int = 20) -> Any:
        """A matplotlib figure of the `most` features with the greatest `importances`."""
        return describe.plot_importance(self.importances(kind), self._labels(), kind, most)

    def _labels(self) -> list[str]:
        return self.feature_names or [f"f{index}" for index in range(self.features)]

    # ---- Storing ----

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `rowkern.load` and for `rk_model_load` in C, whole or not at all."""
        model.write_whole(Path(path), self._handle.to_bytes(False))

    def to_xgboost(self, *, margins: bool = False, names: bool = True) -> xgboost.Booster:
        """A booster whose `predict` gives the same. ValueError if XGBoost cannot represent it.

        With `margins` it has no link, which suits every objective, and predicts the margins.
        Without `names`, which ONNX's converter and Treelite refuse, it takes `to_matrix(X)`.
        """
        import xgboost

        if names and not math.isnan(self._schema.missing):
            raise ValueError(
                f"a booster cannot hold missing={self._schema.missing:g}; pass names=False, and "
                "give it to_matrix(X)"
            )
        objective = built_in("reg:squarederror", {}) if margins else self.objective
        handle = self._handle.variant(objective._handle, names)
        try:
            content = handle.to_bytes(True)
        except ValueError as error:
            advice = "; margins=True leaves the link out" if "its link" in str(error) else ""
            raise ValueError(f"{error}{advice}") from None
        return xgboost.Booster(model_file=bytearray(content))

    def to_matrix(self, X: Any) -> NDArray[np.float32]:
        """`X` for a booster without names: in the model's order, with codes for categories."""
        return self._schema.matrix(X)

    @classmethod
    def _from_file(cls, content: bytes) -> Self:
        return cls(_core.Model.from_bytes(content))

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in ("objective", "history", "holdout")}
        return kept | {"model": self._handle.to_bytes(False), "threads": self._threads}

    def __setstate__(self, state: dict[str, Any]) -> None:
        handle = _core.Model.from_bytes(state["model"])
        Model.__init__(self, handle, state["objective"], state["history"], state["threads"])
        self.holdout = state["holdout"]


Model.__module__ = "rowkern.trees"  # where pickles will always find it
