"""rowkern.loss. The language itself is tested in C."""

import json
import pickle
import platform
import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rowkern as rk

RNG = np.random.default_rng(4)
MARGIN, LABEL, COST = RNG.normal(size=(3, 100))
TEXT = "r = m - y; cost * a * r^2"


@pytest.fixture(scope="module")
def costly():
    return rk.loss(TEXT, {"a": 0.5}, link="exp(m)", hessian="exact", columns=["cost"])


def test_a_complete_objective(costly, context):
    cost = np.abs(COST)
    given = {"label": LABEL, "columns": {"cost": cost}, "context": context}
    assert_allclose(costly.gradient(MARGIN, **given), [cost * (MARGIN - LABEL), cost], atol=1e-6)
    assert costly.value(MARGIN, **given) == pytest.approx(np.mean(cost * (MARGIN - LABEL) ** 2) / 2)
    assert_allclose(costly.base_margin(**given), [np.average(LABEL, weights=cost)], atol=1e-5)
    assert_allclose(costly.predict(MARGIN, context=context), np.exp(MARGIN), rtol=1e-6)


def test_other_parameters_need_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("ROWKERN_CACHE_DIR", str(tmp_path))
    first = rk.loss("a * b * (m - y)^2", {"a": 1, "b": 2}, mode="compile")
    first.gradient([1], [0])
    monkeypatch.setenv("ROWKERN_CACHE_DIR", str(tmp_path / "unused"))
    second = first.with_params(a=3)
    assert (second.gradient([1], [0])[0], first.gradient([1], [0])[0]) == (12, 4)
    assert second.params == {"a": 3, "b": 2} and second != first
    assert any(tmp_path.iterdir()) and not (tmp_path / "unused").exists()


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("objdump"), reason="it reads x86 code"
)
@pytest.mark.parametrize(
    "loss",
    ["-y * exp((1 - a) * m) / (1 - a) + exp((2 - a) * m) / (2 - a)", "1 - exp(-((m - y) / a)^2)"],
)
def test_guarded_products_are_vectorised(loss, tmp_path, monkeypatch):
    monkeypatch.setenv("ROWKERN_CACHE_DIR", str(tmp_path))
    rk.loss(loss, {"a": 1.5}, mode="compile").gradient([1], [0], context=rk.Context("cpu"))
    entries = [path for path in tmp_path.rglob("*.rkc") if b"rk_tile_" in path.read_bytes()]
    listing = subprocess.check_output(["objdump", "-d", *entries], text=True)
    tiles = re.findall(r"<rk_tile_\w+>:\n((?:.+\n)*)", listing)
    assert tiles and all(re.search(r"(mul|fmadd\d+)ps", tile) for tile in tiles)


def test_several_outputs_and_classes():
    margin = RNG.normal(size=(100, 2))
    normal = rk.loss(
        "m1 + (y - m0)^2 * exp(-2 * m1) / 2",
        link=["m0", "exp(m1)"],
        hessian=["exact", 2],
        mode="interpret",
    )
    _, hess = normal.gradient(margin, LABEL)
    assert_allclose(hess, np.c_[np.exp(-2 * margin[:, 1]), np.full(100, 2)], rtol=1e-5)
    assert_allclose(normal.predict(margin), np.c_[margin[:, 0], np.exp(margin[:, 1])], rtol=1e-6)
    softmax = rk.loss("-y * log(p)", classes=2, mode="interpret")
    expected = rk.objective("multi:softprob", num_class=2).gradient(margin, LABEL > 0)[0]
    assert_allclose(softmax.gradient(margin, LABEL > 0)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_columns_of_a_data_frame(costly, library):
    frame = pytest.importorskip(library).DataFrame({"cost": [1, 3]})
    assert_allclose(costly.gradient([1, 1], [0, 0], columns=frame)[0], [1, 3])


def test_it_is_a_value(costly):
    described = rk.Objective.from_dict(json.loads(json.dumps(costly.to_dict())))
    spelled = eval(repr(costly), {"rowkern": rk})
    for twin in (described, spelled, pickle.loads(pickle.dumps(costly))):
        assert twin == costly and hash(twin) == hash(costly) and twin.columns == ("cost",)
    assert costly != rk.loss(TEXT, {"a": 0.5}, hessian="exact", columns="cost")


def test_what_it_shows_can_be_run(costly):
    given = ([3], [1], None, None, None, {"cost": [5]})
    for text, expected in zip(costly.derivatives, (10, 5), strict=True):
        shown = rk.loss(f"{text} + 0 * m + m - 3", {"a": 0.5}, columns="cost", mode="interpret")
        assert shown.value(*given) == expected
    assert {"margin", "grad", "hess"} <= {a.name for a in rk.kernel(costly.source).arguments}


def test_plot(costly):
    pytest.importorskip("matplotlib")
    assert_allclose(costly.plot().axes[2].lines[0].get_ydata(), 1)
    assert_allclose(costly.plot([2], columns={"cost": 3}).axes[2].lines[0].get_ydata(), 3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"loss": "sigmod(m)"}, ValueError, r"(?s)sigmoid.*\^"),
        ({"loss": lambda m, y: m}, TypeError, "'loss' must be a formula"),
        ({"params": ["a"]}, TypeError, "'params' must be a dict"),
        ({"params": {"a": "one"}}, ValueError, "'a' must be a number"),
        ({"columns": ["two words"]}, ValueError, "no name for a column"),
        ({"hessian": {}}, TypeError, "'hessian' must be a formula"),
        ({"classes": 0}, ValueError, "'classes' must be positive"),
        ({"outputs": 2}, ValueError, "'outputs' is 2"),
        ({"mode": "jit"}, ValueError, "'mode' must be one of"),
    ],
)
def test_bad_formulas(options, error, message):
    with pytest.raises(error, match=message):
        rk.loss(**{"loss": "(m - y)^2"} | options)


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        (None, ValueError, "cost"),
        ({"cots": COST}, ValueError, "did you mean 'cost'"),
        ({"cost": COST[1:]}, ValueError, "'cost' has 99 rows"),
        ({"cost": ["a"] * 100}, TypeError, "'cost' holds strings"),
        ({f"c{i}": COST for i in range(99)}, ValueError, "99 entries"),
        (COST, TypeError, "'columns' must map names to arrays"),
    ],
)
def test_bad_columns(costly, columns, error, message):
    with pytest.raises(error, match=message):
        costly.gradient(MARGIN, LABEL, columns=columns)
