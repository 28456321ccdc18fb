"""The benchmark's window statistics and scaling, in vectorised pandas and NumPy."""
import numpy as np
import pandas as pd


def standardize(values, axes):
    return ((values - values.mean(axes)) / np.maximum(values.std(axes), 1e-7)).astype(np.float32)


def compute_window_statistics(events, stay_count, channel_count):
    hours = events.groupby("series").hour
    first_hour, last_hour = hours.transform("min"), hours.transform("max")
    windows = [events]
    windows += [events[events.hour <= first_hour + (last_hour - first_hour) * fraction + 1e-6] for fraction in (0.1, 0.25, 0.5)]
    windows += [events[events.hour >= last_hour - (last_hour - first_hour) * fraction - 1e-6] for fraction in (0.1, 0.25, 0.5)]
    parts = []
    for window in windows:
        values = window.groupby("series").value
        count = values.count()
        # pandas corrects skew for sample size, and the benchmark does not.
        skew = (values.skew() * (count - 2) / np.sqrt(count * (count - 1))).fillna(0)
        parts += [values.min(), values.max(), values.mean(), values.std(ddof=0), skew, count]
    table = pd.DataFrame(pd.concat(parts, axis=1).reindex(range(stay_count * channel_count)).to_numpy().reshape(stay_count, -1))
    return standardize(table.fillna(table.mean()).to_numpy(), 0)
