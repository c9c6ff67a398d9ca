"""exported.py [FOLDER]: holds XGBoost's predictions against those that exported.c has saved."""

import importlib.util
import sys
from pathlib import Path

ROWS, CATEGORIES = 200, 70


def check(path: Path) -> None:
    import numpy as np
    import pandas as pd
    import xgboost

    booster = xgboost.Booster({"nthread": 1}, model_file=path)
    floats, width = np.fromfile(path.with_suffix(".floats"), np.float32), booster.num_features()
    rows = floats[: ROWS * width].reshape(ROWS, width)
    assert booster.feature_names == [f"f{f}" for f in range(width)]
    margins = booster.inplace_predict(rows, predict_type="margin", validate_features=False)
    values = booster.inplace_predict(rows, validate_features=False)
    found = np.concatenate([margins.ravel(), values.ravel()])
    np.testing.assert_allclose(found, floats[rows.size :], rtol=2e-6, atol=1e-6, err_msg=path.name)

    # A frame that lists its categories in another order is matched by name.
    frame, known = pd.DataFrame(rows, columns=booster.feature_names), np.ones(ROWS, bool)
    for name, kind in zip(frame, booster.feature_types or [], strict=False):
        if kind == "c":
            valid = frame[name].isin(range(CATEGORIES))
            known &= valid | frame[name].isna()
            names = [
                f"c{int(code)}" if ok else None for code, ok in zip(frame[name], valid, strict=True)
            ]
            frame[name] = pd.Categorical(names, [f"c{c}" for c in reversed(range(CATEGORIES))])
    assert known.any()
    np.testing.assert_array_equal(booster.inplace_predict(frame)[known], values[known])


if __name__ == "__main__":
    if not all(map(importlib.util.find_spec, ("xgboost", "pandas"))):
        sys.exit(77)
    for folder in sys.argv[1:]:
        models = sorted(Path(folder).glob("*.json"))
        assert models
        for model in models:
            check(model)
