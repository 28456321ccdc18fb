"""The jobs of tabular_files.py and icu_features.py in Polars. The hourly grid is built by the same NumPy code."""
import io
import json
import sys
import tarfile
import time
from types import SimpleNamespace

import numpy as np
import polars as pl
from window_features import standardize

job = json.loads(sys.argv[1])
hour, value = pl.col("hour"), pl.col("value")


def parse_time(name):
    """An explicit format is ten times as fast as the CSV reader's own parsing of a Datetime column."""
    return pl.col(name).str.to_datetime("%Y-%m-%d %H:%M:%S", cache=False)


def compute_hours_since(start):
    return (parse_time("time") - pl.col(start)).dt.total_seconds() / 3600


def compute_window_statistics(events, stay_count, channel_count):
    events = events.select("series", "hour", "value", first=hour.min().over("series"), last=hour.max().over("series"))
    first, last = pl.col("first"), pl.col("last")
    conditions = [pl.lit(True)]
    conditions += [hour <= first + (last - first) * fraction + 1e-6 for fraction in (0.1, 0.25, 0.5)]
    conditions += [hour >= last - (last - first) * fraction - 1e-6 for fraction in (0.1, 0.25, 0.5)]
    skew = pl.when(value.min() < value.max()).then(value.skew()).otherwise(0)
    table = np.full((stay_count * channel_count, len(conditions), 6), np.nan)
    for index, condition in enumerate(conditions):
        window = events.lazy().filter(condition).group_by("series")
        statistics = window.agg(min=value.min(), max=value.max(), mean=value.mean(), sd=value.std(ddof=0), skew=skew, count=pl.len()).collect()
        table[statistics["series"].to_numpy(), index] = statistics.drop("series").to_numpy()
    table = table.reshape(stay_count, -1)
    is_missing = np.isnan(table)
    means = np.nansum(table, 0) / np.maximum(1, stay_count - is_missing.sum(0))
    return standardize(np.where(is_missing, means, table), 0)


def encode_table():
    categorical_columns = [name for name in job["features"] if name.startswith("code")]
    rows = pl.read_csv(job["path"], schema_overrides=dict.fromkeys(categorical_columns, pl.Categorical))
    numbers = rows.select(job["features"]).drop(categorical_columns).fill_null(strategy="mean")
    return [np.hstack([standardize(numbers.to_numpy(), 0), rows.select(categorical_columns).to_dummies().to_numpy()], dtype=np.float32)]


def encode_events():
    stays = pl.read_csv(job["path"]).with_columns(parse_time("start")).with_row_index("stay")
    rows = pl.scan_csv(job["measurements"]["path"])
    channel_count = len(job["features"])
    channel = pl.col("item").cast(pl.Enum(job["features"])).to_physical()
    events = rows.join(stays.lazy(), on="id").select(value, series=pl.col("stay") * channel_count + channel, hour=compute_hours_since("start"))
    return [compute_window_statistics(events.filter(hour.is_between(0, 48)).collect(), len(stays), channel_count)]


def clean_events(events):
    bounds = np.array([channel["bounds"] for channel in job["channels"]], dtype=float).T
    outlier_low, outlier_high, low, high = (pl.lit(pl.Series(bound)).gather(pl.col("channel")) for bound in bounds)
    series = pl.col("stay").cast(pl.Int64) * len(job["channels"]) + pl.col("channel")
    return events.filter(value.is_between(outlier_low, outlier_high)).select(hour, value.clip(low, high), series=series)


def read_physionet():
    parts = []
    for path in job["archives"]:
        with tarfile.open(path) as archive:
            parts += [archive.extractfile(entry).read().partition(b"\n")[2] for entry in archive if entry.isfile()]
    rows = pl.read_csv(io.BytesIO(b"".join(parts)), has_header=False, schema={"time": pl.String, "parameter": pl.String, "value": pl.Float64})
    outcomes = pl.concat(pl.read_csv(path) for path in job["outcomes"])
    parameter, time_text = pl.col("parameter"), pl.col("time").str
    events = rows.select(
        value,
        stay=(parameter == "RecordID").cum_sum() - 1,
        channel=parameter.replace_strict(job["parameters"], default=-1),
        hour=time_text.head(2).cast(pl.Int32) + time_text.tail(2).cast(pl.Int32) / 60,
    )
    return clean_events(events.filter(pl.col("channel") >= 0, value != -1)), len(outcomes)


def read_mimic():
    def scan_table(name, **schema_overrides):
        return pl.scan_csv(f"{job['directory']}/{name}.csv", schema_overrides=schema_overrides)

    stays = scan_table("icustays").join(scan_table("admissions"), on="hadm_id").join(scan_table("patients"), on="subject_id")
    stays = stays.filter(pl.col("first_careunit") == pl.col("last_careunit")).unique("hadm_id", keep="none")
    stays = stays.filter(pl.col("anchor_age") >= 18, pl.col("los") >= 2).select("stay_id", parse_time("intime")).with_row_index("stay").collect()
    channel = pl.col("itemid").replace_strict({int(item): index for item, index in job["parameters"].items()}, default=None)
    rows = scan_table("chartevents", valuenum=pl.Float64).select("stay_id", time="charttime", value="valuenum", channel=channel).drop_nulls("channel")
    rows = rows.join(stays.lazy(), on="stay_id")
    events = clean_events(rows.with_columns(hour=compute_hours_since("intime")).filter(hour.is_between(0, 48)).collect())
    return events.group_by("series", "hour").agg(value.max()).sort("series", "hour"), len(stays)


def encode_icu():
    from icu_features import build_hourly_grid

    events, stay_count = read_mimic() if "directory" in job else read_physionet()
    grid = build_hourly_grid(SimpleNamespace(**{column.name: column.to_numpy() for column in events}), stay_count)
    return [grid, compute_window_statistics(events, stay_count, len(job["channels"]))]


def time_encoding():
    start_time = time.perf_counter()
    arrays = {"table": encode_table, "events": encode_events, None: encode_icu}[job.get("format")]()
    encoding_end_time = time.perf_counter()
    mean_magnitudes = [float(np.abs(features).mean(dtype=float)) for features in arrays]
    # Only the benchmark of a user's files times this pass, on every side.
    end_time = time.perf_counter() if "format" in job else encoding_end_time
    return {"seconds": end_time - start_time, "meanMagnitudes": mean_magnitudes}


print(json.dumps(min((time_encoding() for _ in range(job["repeats"])), key=lambda result: result["seconds"])))
