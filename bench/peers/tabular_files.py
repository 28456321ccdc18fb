"""Reads a table, or a long file of measurements, and makes the table encoding in vectorised pandas."""
import json
import sys
import time

import numpy as np
import pandas as pd
from window_features import standardize, compute_window_statistics

job = json.loads(sys.argv[1])


def encode_table():
    categorical_columns = [name for name in job["features"] if name.startswith("code")]
    rows = pd.read_csv(job["path"], dtype={"id": str, **dict.fromkeys(categorical_columns, "category")})
    numbers = rows[job["features"]].drop(columns=categorical_columns)
    return np.hstack([standardize(numbers.fillna(numbers.mean()).to_numpy(), 0), pd.get_dummies(rows[categorical_columns], dtype=np.float32)])


def encode_events():
    stays = pd.read_csv(job["path"], index_col="id", parse_dates=["start"])
    rows = pd.read_csv(job["measurements"]["path"], dtype={"id": "category", "item": "category"}, parse_dates=["time"])
    stay = stays.index.get_indexer(rows.id.cat.categories)[rows.id.cat.codes]
    channel_count = len(job["features"])
    hour = (rows.time - stays.start.to_numpy()[stay]) / pd.Timedelta(hours=1)
    series = pd.DataFrame({"series": stay * channel_count + rows["item"].cat.codes, "hour": hour, "value": rows.value})
    return compute_window_statistics(series[series.hour.between(0, 48)], len(stays), channel_count)


def time_encoding():
    start_time = time.perf_counter()
    mean_magnitude = float(np.abs({"table": encode_table, "events": encode_events}[job["format"]]()).mean(dtype=float))
    return {"seconds": time.perf_counter() - start_time, "meanMagnitudes": [mean_magnitude]}


print(json.dumps(min((time_encoding() for _ in range(job["repeats"])), key=lambda result: result["seconds"])))
