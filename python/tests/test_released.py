"""The models that each release saved still load, and predict what they did."""

import json
from pathlib import Path

import numpy as np
import pytest

import rowkern as rk

RELEASES = Path(__file__).parents[2] / "tests/interface/releases"
MODELS = sorted([*RELEASES.glob("*/xgboost-*"), *RELEASES.glob("*/lightgbm-*")])
assert MODELS


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_saved_model(path):
    pytest.importorskip(path.name.partition("-")[0])
    saved = json.loads(path.with_name("expected.json").read_text())
    expected = saved["models"][path.name]
    model = rk.load(path)
    assert model.objective == rk.Objective.from_dict(expected["objective"])
    np.testing.assert_allclose(model.predict(saved["X"]), expected["predictions"], atol=1e-6)
