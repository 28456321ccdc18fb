"""Reads PhysioNet 2012 or MIMIC-IV and makes the hourly grid and the window statistics, in vectorised pandas and NumPy."""
import io
import json
import sys
import tarfile
import time

import numpy as np
import pandas as pd
from window_features import standardize, compute_window_statistics

job = json.loads(sys.argv[1])
channels = job["channels"]
CHANNEL_COUNT = len(channels)


def read_physionet():
    parts = []
    for path in job["archives"]:
        with tarfile.open(path) as archive:
            parts += [archive.extractfile(entry).read().partition(b"\n")[2] for entry in archive if entry.isfile()]
    rows = pd.read_csv(
        io.BytesIO(b"".join(parts)),
        names=["time", "parameter", "value"],
        dtype={"time": "category", "parameter": "category", "value": float},
    )
    is_record_start = rows.parameter == "RecordID"
    outcomes = pd.concat(pd.read_csv(path, index_col="RecordID") for path in job["outcomes"])
    labels = outcomes["In-hospital_death"].loc[rows.value[is_record_start].astype(int)]
    time_labels = rows.time.cat.categories
    hours = (time_labels.str[:2].astype(int) + time_labels.str[3:].astype(int) / 60).to_numpy()
    codes = np.array([job["parameters"].get(name, -1) for name in rows.parameter.cat.categories])
    events = pd.DataFrame(
        {"stay": is_record_start.cumsum() - 1, "channel": codes[rows.parameter.cat.codes], "hour": hours[rows.time.cat.codes], "value": rows.value}
    )
    return clean_events(events[(events.channel >= 0) & (events.value != -1)]), labels.to_numpy(np.float32)


def read_mimic():
    def read_table(name, **options):
        return pd.read_csv(f"{job['directory']}/{name}.csv", **options)

    stays = read_table("icustays", parse_dates=["intime"]).merge(read_table("admissions")).merge(read_table("patients"))
    stays = stays[stays.first_careunit == stays.last_careunit].drop_duplicates("hadm_id", keep=False)
    stays = stays[(stays.anchor_age >= 18) & (stays.los >= 2)].reset_index(drop=True)
    rows = read_table("chartevents", usecols=["stay_id", "charttime", "itemid", "valuenum"])
    channel = rows.itemid.map({int(item): index for item, index in job["parameters"].items()})
    stay = pd.Index(stays.stay_id).get_indexer(rows.stay_id)
    is_selected = channel.notna() & (stay >= 0)
    rows, stay = rows[is_selected], stay[is_selected]
    hour = (pd.to_datetime(rows.charttime, format="ISO8601") - stays.intime.to_numpy()[stay]) / pd.Timedelta(hours=1)
    events = pd.DataFrame({"stay": stay, "channel": channel[is_selected].astype(int), "hour": hour, "value": rows.valuenum})
    events = clean_events(events[events.hour.between(0, 48)])
    return events.groupby(["series", "hour"], as_index=False).value.max(), stays.stay_id


def clean_events(events):
    outlier_low, outlier_high, low, high = np.array([channel["bounds"] for channel in channels]).T[:, events.channel]
    is_plausible = events.value.between(outlier_low, outlier_high)
    return events.assign(value=np.clip(events.value, low, high), series=events.stay * CHANNEL_COUNT + events.channel)[is_plausible]


def build_hourly_grid(events, stay_count):
    grid = np.full((48, stay_count * CHANNEL_COUNT), np.nan)
    grid[(events.hour - 1e-6).astype(int), events.series] = events.value
    masks = ~np.isnan(grid).reshape(48, stay_count, CHANNEL_COUNT)
    filled = pd.DataFrame(grid).ffill().to_numpy().reshape(48, stay_count, CHANNEL_COUNT)
    filled = np.where(np.isnan(filled), [channel["normal"] for channel in channels], filled)
    columns = [
        filled[..., [index]] == channel["scores"] if channel["scores"] else standardize(filled[..., [index]], (0, 1))
        for index, channel in enumerate(channels)
    ]
    return np.concatenate([*columns, masks], axis=2, dtype=np.float32).transpose(1, 0, 2).copy()


def time_encoding():
    start_time = time.perf_counter()
    events, per_stay = read_mimic() if "directory" in job else read_physionet()
    stay_count = len(per_stay)
    grid, table = build_hourly_grid(events, stay_count), compute_window_statistics(events, stay_count, CHANNEL_COUNT)
    seconds = time.perf_counter() - start_time
    return {"seconds": seconds, "meanMagnitudes": [float(np.abs(features).mean(dtype=float)) for features in (grid, table)]}


if __name__ == "__main__":
    print(json.dumps(min((time_encoding() for _ in range(job["repeats"])), key=lambda result: result["seconds"])))
