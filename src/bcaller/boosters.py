"""XGBoost's trees as plain data, for a model file."""

import json
from typing import Any

import xgboost


def stored_trees(booster: xgboost.Booster) -> dict[str, Any]:
    return json.loads(booster.save_raw("json"))


def load_trees(stored: dict[str, Any], threads: int) -> xgboost.Booster:
    return xgboost.Booster({"nthread": threads}, model_file=bytearray(json.dumps(stored).encode()))
