"""Input parsing and timing for the PyTorch and Keras networks."""
import json
import sys
import time

import numpy as np

job = json.loads(sys.argv[1])
options = job["options"]
time_step_count, column_count = job["steps"], len(job["variables"])
channels = [
    [index for index, column_variable in enumerate(job["variables"]) if column_variable == variable]
    for variable in dict.fromkeys(job["variables"])
]


def read_split(name):
    values = np.fromfile(job["files"][name], dtype=np.float32)
    row_count = len(values) // (time_step_count * column_count + 1)
    shape = (row_count, column_count) if job["kind"] == "mlp" else (row_count, time_step_count, column_count)
    return values[:-row_count].reshape(shape), values[-row_count:]


def measure_seconds(callback):
    start_time = time.perf_counter()
    callback()
    return time.perf_counter() - start_time


def measure_min_scoring_seconds(score, batch_sizes):
    """Returns the minimum duration of `score` over `batch_sizes`. Each runs twice, so that one run is warm."""
    return min(measure_seconds(lambda: score(batch_size)) for batch_size in batch_sizes for _ in range(2))
