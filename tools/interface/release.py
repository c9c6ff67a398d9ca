"""What a release leaves behind for later versions to be tested against."""

from __future__ import annotations

import gzip
import importlib
import io
import json
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
from c_api import INCLUDE

import rowkern as rk


def save_headers(path: Path) -> None:
    """As an archive, which no formatter or search-and-replace can reach into."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for header in sorted(path for path in INCLUDE.rglob("*") if path.is_file()):
            entry = tarfile.TarInfo(str(header.relative_to(INCLUDE)))
            entry.size = header.stat().st_size
            archive.addfile(entry, io.BytesIO(header.read_bytes()))
    path.write_bytes(gzip.compress(packed.getvalue(), mtime=0))


def save_models(folder: Path) -> None:
    """The expected predictions are the library's own margins, through a link in NumPy."""
    X = np.random.default_rng(1).normal(size=(200, 3)).round(2)
    classes = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-0.5, 0.8])
    focal = "q = where(y > 0.5, sigmoid(m), sigmoid(-m)); -(1 - q)^gamma * log(q)"
    cases: dict[str, Any] = {
        "built-in": (
            rk.objective("multi:softprob", num_class=3),
            classes,
            lambda m: np.exp(m) / np.exp(m).sum(axis=1, keepdims=True),
        ),
        "formula": (
            rk.loss(focal, {"gamma": 1.5}, link="sigmoid(m)", hessian="abs"),
            classes == 2,
            lambda m: 1 / (1 + np.exp(-m)),
        ),
    }
    libraries: dict[str, Any] = {
        "xgboost": ({"max_depth": 2}, [".json", ".ubj"]),
        "lightgbm": ({"num_leaves": 4, "verbosity": -1}, [".txt"]),
    }
    models = {}
    for library, (params, suffixes) in libraries.items():
        train = importlib.import_module(f"rowkern.{library}").train
        for case, (objective, y, link) in cases.items():
            model = train(params, X, y, objective=objective, num_boost_round=2, progress=False)
            if library == "xgboost":
                margins = model.booster.inplace_predict(X[:8], predict_type="margin")
            else:
                margins = model.booster.predict(X[:8], raw_score=True)
            for suffix in suffixes:
                model.save(folder / f"{library}-{case}{suffix}")
                models[f"{library}-{case}{suffix}"] = {
                    "objective": objective.to_dict(),
                    "predictions": link(margins.astype(np.float64)).round(7).tolist(),
                }
    expected = {"X": X[:8].tolist(), "models": models}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


def save(releases: Path) -> None:
    folder = releases / rk.__version__
    folder.mkdir(parents=True, exist_ok=True)
    save_headers(folder / "headers.tar.gz")
    save_models(folder)
