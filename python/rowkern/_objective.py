"""Gradient-boosting objectives."""

from __future__ import annotations

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core, _plot
from ._context import Context
from ._host import column_pairs, is_lazy
from ._ranks import share_failure
from ._training import callback

_TYPES = ("real", "integer", "boolean", "choice", "list")


@dataclass(frozen=True)
class Parameter:
    """One of an objective's parameters."""

    name: str
    summary: str
    default: Any  #: None if it is required
    type: str  #: "real", "integer", "boolean", "choice" or "list"
    choices: tuple[str, ...]


@dataclass(frozen=True)
class ObjectiveInfo:
    """What an objective is, and what it takes."""

    name: str
    library: str  #: whose name it is: "xgboost", "lightgbm" or "rowkern"
    aliases: tuple[str, ...]  #: that library's other names for it
    summary: str
    labels: str  #: the valid ones, in words
    parameters: tuple[Parameter, ...]
    multi_target: bool  #: takes a column of labels for each output, and any number of them
    upper_bounds: bool  #: needs `label_upper`
    groups: bool  #: takes `group`
    query_weights: bool  #: `weight` has one value for each query
    invertible: bool  #: has `inverse`
    predicts_class: bool  #: the prediction is the column of the largest margin
    columns: bool  #: needs `columns`
    large_leaves: bool  #: a leaf needs some 20 rows, which the hessians for boosting count
    fits_scale: bool  #: fits a spread, and so overfits without bound unless training stops


def _lazy() -> Any:
    from ._dask import lazy  # needs Dask

    return lazy


def _parse(text: str, kind: str) -> Any:
    if kind == "list":
        return [float(item) for item in text.strip("[]").split(",")]
    if kind == "boolean":
        return text in ("true", "1")
    return text if kind == "choice" else int(float(text)) if kind == "integer" else float(text)


def _info(description: _core._Description) -> ObjectiveInfo:
    title, library, summary, labels, given, traits, aliases = description
    parameters = tuple(
        Parameter(name, about, text and _parse(text, _TYPES[code]), _TYPES[code], tuple(choices))
        for name, about, text, code, choices in given
    )
    flags = [bool(traits >> bit & 1) for bit in range(9)]
    return ObjectiveInfo(title, library, tuple(aliases), summary, labels, parameters, *flags)


def _spell(name: str, value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        # The shortest decimal of a float32 is the number that its author meant.
        value = value.astype(str).astype(float) if value.dtype == np.float32 else value
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Real):
        return str(value) if isinstance(value, int) else repr(float(value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(_spell(name, item) for item in value)}]"
    if not isinstance(value, str):
        raise TypeError(f"'{name}' must be a number, a word or a list of numbers, got {value!r}")
    if not re.fullmatch(r"[^\s=\[\]]+|\[[^=\[\]]*\]", value):
        raise ValueError(f"'{name}' cannot be {value!r}")
    return value


def parameter_text(params: Mapping[str, Any]) -> str:
    """The parameters as the library reads them."""
    if not isinstance(params, Mapping):
        raise TypeError(f"'params' must be a dict, got {params!r}")
    for name in params:
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"{name!r} is no name for a parameter")
    return " ".join(f"{name}={_spell(name, value)}" for name, value in params.items())


def _outputs(out: Any) -> Sequence[Any]:
    if out is not None and (not isinstance(out, (tuple, list)) or len(out) != 2):
        raise TypeError(f"'out' must be a pair of arrays (grad, hess), got {out!r:.80}")
    return out or ()


class Objective:
    """A loss with its gradient, intercept and link. `objective` and `loss` make one.

    It is an immutable value: it compares, hashes, copies and pickles, and threads may share it.

    Margins have the shape (rows,) or (rows, outputs). Arrays come from NumPy, CuPy, PyTorch or JAX,
    or are vectors, lists or data frames' columns. The work is done where they are unless `context`
    says otherwise, and is finished when a method returns. Only margins in a Dask collection give
    lazy results.
    """

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, handle: _core.Objective) -> None:
        if not isinstance(handle, _core.Objective):
            raise TypeError("objectives are made by rowkern.objective and rowkern.loss")
        self._handle = handle

    @property
    def info(self) -> ObjectiveInfo:
        """What it is, and what it takes."""
        return _info(self._handle.describe())

    @property
    def name(self) -> str:
        return self._handle.describe()[0]

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter's value, defaults included."""
        kinds = {parameter.name: parameter.type for parameter in self.info.parameters}
        pairs = re.findall(r"(\w+)=(\[.*?\]|\S+)", self._handle.parameters())
        return {name: _parse(text, kinds.get(name, "real")) for name, text in pairs}

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of a formula's further per-row inputs."""
        return ()

    def outputs(self, label_width: int = 1) -> int:
        """The number of margins for each row, given labels of so many columns."""
        return self._handle.outputs(label_width)

    def gradient(
        self,
        margin: Any,
        label: Any,
        weight: Any = None,
        label_upper: Any = None,
        group: Any = None,
        columns: Mapping[str, Any] | None = None,
        out: Iterable[Any] | None = None,
        context: Context | None = None,
    ) -> tuple[Any, Any]:
        """The weighted gradient and hessian, as float32 arrays like `margin`, or in `out`.

        `label_upper` holds the upper bounds of censored labels, `group` the number of rows of each
        query, and `columns` a formula's further inputs by name.
        """
        # A small call notices the cost of each function that it calls.
        if hasattr(margin, "__dask_graph__") and is_lazy(margin):
            given = margin, label, weight, label_upper, group, columns
            return _lazy().gradient(self, given, out, context)  # type: ignore[no-any-return]
        try:
            pairs = None if columns is None else column_pairs(columns)
            if out is None:
                return self._handle.gradient(
                    context, label, weight, label_upper, group, pairs, margin
                )
            grad, hess = out if type(out) is tuple and len(out) == 2 else _outputs(out)
            return self._handle.gradient(
                context, label, weight, label_upper, group, pairs, margin, grad, hess
            )
        except Exception as error:
            share_failure(error, context, margin, label)
            raise

    def boosting_gradient(
        self,
        margin: Any,
        label: Any,
        weight: Any = None,
        label_upper: Any = None,
        group: Any = None,
        columns: Mapping[str, Any] | None = None,
        out: Iterable[Any] | None = None,
        context: Context | None = None,
    ) -> tuple[Any, Any]:
        """The gradient and hessian to grow a tree on, whatever the unit of the labels and the loss.

        For most built-in objectives they are `gradient`'s. For formulas they are scaled so that a
        typical row's hessian is 1. It takes no Dask collections.
        """
        try:
            pairs = None if columns is None else column_pairs(columns)
            targets = label, weight, label_upper, group, pairs
            return self._handle.boosting_gradient(context, *targets, margin, *_outputs(out))
        except Exception as error:
            share_failure(error, context, margin, label)
            raise

    def value(
        self,
        margin: Any,
        label: Any,
        weight: Any = None,
        label_upper: Any = None,
        group: Any = None,
        columns: Mapping[str, Any] | None = None,
        context: Context | None = None,
    ) -> float:
        """The weighted mean over the rows of the loss."""
        if is_lazy(margin):
            given = margin, label, weight, label_upper, group, columns
            return _lazy().value(self, given, context)  # type: ignore[no-any-return]
        try:
            pairs = None if columns is None else column_pairs(columns)
            return self._handle.value(context, label, weight, label_upper, group, pairs, margin)
        except Exception as error:
            share_failure(error, context, margin, label)
            raise

    def base_margin(
        self,
        label: Any,
        weight: Any = None,
        label_upper: Any = None,
        group: Any = None,
        columns: Mapping[str, Any] | None = None,
        context: Context | None = None,
    ) -> NDArray[np.float64]:
        """The margins to start boosting from, one for each output, on the host."""
        try:
            pairs = None if columns is None else column_pairs(columns)
            found = self._handle.base_margin(context, label, weight, label_upper, group, pairs)
        except Exception as error:
            share_failure(error, context, label)
            raise
        return np.frombuffer(found, np.float64)

    def predict(self, margin: Any, out: Any = None, context: Context | None = None) -> Any:
        """The predictions, as a float32 array like `margin`, or in `out`, which may be `margin`."""
        if is_lazy(margin):
            return _lazy().link(self.predict, margin, out, context)
        return self._handle.link(context, margin, out, False)

    def inverse(self, prediction: Any, out: Any = None, context: Context | None = None) -> Any:
        """Margins that give these predictions, where `info.invertible`."""
        if is_lazy(prediction):
            return _lazy().link(self.inverse, prediction, out, context)
        return self._handle.link(context, prediction, out, True)

    def __call__(
        self, first: Any, second: Any, /, sample_weight: Any = None, group: Any = None
    ) -> tuple[Any, Any]:
        """`boosting_gradient`, as XGBoost and LightGBM call a custom objective.

        Their `train` and `cv` pass (margin, data set), and their estimators (label, margin, ...).
        XGBoost looks for the name `sample_weight`, and LightGBM counts the parameters.
        """
        return self.boosting_gradient(
            **callback.arguments(self, first, second, sample_weight, group)
        )

    def plot(
        self,
        labels: Iterable[float] | None = None,
        span: tuple[float, float] = (-5, 5),
        output: int = 0,
        columns: Mapping[str, float] | None = None,
    ) -> Any:
        """A matplotlib figure of the loss, gradient and hessian against the margin.

        It has a curve for each of `labels`, by default 0 and 1. The margin of `output` runs over
        `span` while the others are 0. `columns` gives a formula's further inputs a value each,
        by default 1.
        """
        return _plot.plot(
            self, labels, span, output, {**dict.fromkeys(self.columns, 1), **(columns or {})}
        )

    def with_params(self, /, **params: Any) -> Objective:
        """The same objective with other values for some parameters."""
        return built_in(self.name, self.params | params)

    def to_dict(self) -> dict[str, Any]:
        """All that defines it, in a form that `json` can write and `from_dict` read."""
        return {"name": self.name, "params": self.params}

    @staticmethod
    def from_dict(description: Mapping[str, Any]) -> Objective:
        """The objective that `to_dict` described. The description is data: none of it is run."""
        try:
            made = (kind._described(description) for kind in _subclasses(Objective))
            return next(filter(None, made), None) or built_in(**description)
        except TypeError as error:
            raise ValueError(f"{description!r:.200} describes no objective") from error

    @staticmethod
    def _described(description: Mapping[str, Any]) -> Objective | None:
        """A subclass's part in `from_dict`: None if the description is not of its kind."""
        return None

    def _identity(self) -> dict[str, Any]:
        return self.to_dict()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Objective):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Objective.from_dict, (self.to_dict(),)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        defaults = {parameter.name: parameter.default for parameter in self.info.parameters}
        changed = [f"{k}={v!r}" for k, v in self.params.items() if v != defaults[k]]
        return f"rowkern.objective({', '.join([repr(self.name), *changed])})"


def _subclasses(kind: type[Objective]) -> list[type[Objective]]:
    return [each for sub in kind.__subclasses__() for each in (sub, *_subclasses(sub))]


def built_in(name: str, params: Mapping[str, Any]) -> Objective:
    if not isinstance(name, str):
        raise TypeError(f"an objective's name must be a string, got {name!r}")
    return Objective(_core.Objective(name, parameter_text(params)))


def objectives() -> dict[str, ObjectiveInfo]:
    """The built-in objectives, by name."""
    return {description[0]: _info(description) for description in _core.objectives()}
