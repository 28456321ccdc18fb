"""The hourly audit in vectorised pandas and NumPy, written from its definitions alone.

The stays come from a CSV file (`record, status, event_time, end`) or from the PhysioNet 2019 archive, in which
case NEWS2 is scored and audited too. If `polars` is set, Polars reads the log.
"""

import io
import json
import sys
import tarfile
import time

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

job = json.loads(sys.argv[1])
HORIZON, SILENCE = job["horizon"], job["silence"]

# Each vital's resolution, the upper limits of its bands, and their points.
NEWS2 = {
    "Resp": (1, [8, 11, 20, 24], [3, 1, 0, 2, 3]),
    "O2Sat": (1, [91, 93, 95], [3, 2, 1, 0]),
    "SBP": (1, [90, 100, 110, 219], [3, 2, 1, 0, 3]),
    "HR": (1, [40, 50, 90, 110, 130], [3, 1, 0, 1, 2, 3]),
    "Temp": (0.1, [35.0, 36.0, 38.0, 39.0], [3, 1, 0, 1, 2]),
    "FiO2": (0.01, [0.21], [0, 2]),
}


def read_challenge(path, records):
    """Returns the rows of the stays in `records`."""
    with tarfile.open(path) as archive:
        named_members = ((member.name.split("/")[-1][:-4], member) for member in archive if member.isfile())
        contents = {name: archive.extractfile(member).read() for name, member in named_members if name in records}
    frames = {name: pd.read_csv(io.BytesIO(text), sep="|") for name, text in contents.items()}
    return pd.concat(frames, names=["record"]).reset_index(level=0)


def build_news2_log(rows, stays):
    """NEWS2 at every hour, from each vital's latest value in the last 24 hours."""
    hours = stays.end.astype(int).to_numpy()
    grid = pd.DataFrame({"record": np.repeat(stays.record.to_numpy(), hours)})
    grid["time"] = grid.groupby("record").cumcount() + 1
    grid = grid.merge(rows, how="left", left_on=["record", "time"], right_on=["record", "ICULOS"])
    latest = grid.groupby("record")[list(NEWS2)].ffill(limit=23)
    grid["score"] = 0.0
    for vital, (resolution, limits, points) in NEWS2.items():
        rounded_steps = np.floor(latest[vital].to_numpy() / resolution + 0.5 + 1e-7)
        band = np.searchsorted(np.round(np.array(limits) / resolution), rounded_steps)
        grid["score"] += np.where(np.isnan(rounded_steps), 0, np.array(points)[band])
    return grid[["record", "time", "score"]]


def apply_silencing(stay, hour):
    """Returns a mask of the threshold crossings that raise an alert. Each iteration finds the next alert of every stay."""
    sort_key = stay * 1e5 + hour
    current = np.flatnonzero(np.diff(stay, prepend=-1))
    is_alert = np.zeros(len(stay), dtype=bool)
    while len(current):
        is_alert[current] = True
        following = np.maximum(np.searchsorted(sort_key, sort_key[current] + SILENCE - 1e-4), current + 1)
        is_in_bounds = following < len(stay)
        current, following = current[is_in_bounds], following[is_in_bounds]
        current = following[stay[following] == stay[current]]
    return is_alert


def audit_log(log, stays, thresholds):
    stay_index = pd.Index(stays.record).get_indexer(log.record.cat.categories)[log.record.cat.codes]
    event = stays.event_time.where(stays.status == 1).to_numpy()
    end = np.fmin(stays.end.to_numpy(), event)
    hour, score = log.time.to_numpy(), log.score.to_numpy()
    eligible_rows = np.flatnonzero((stay_index >= 0) & (hour >= 0) & (hour <= end[stay_index]) & ~(hour >= event[stay_index]))
    order = eligible_rows[np.argsort(stay_index[eligible_rows] * 1e5 + hour[eligible_rows], kind="stable")]
    stay, hour, score = stay_index[order], hour[order], score[order]
    lead = event[stay] - hour
    label = lead <= HORIZON + 1e-6
    starts = np.flatnonzero(np.diff(stay, prepend=-1))
    audited = stay[starts]
    events = ~np.isnan(event[audited])
    patient_days = end[audited].sum() / 24

    curve = []
    for threshold in thresholds:
        above = np.flatnonzero(score >= threshold)
        alerts = above[apply_silencing(stay[above], hour[above])]
        timely_alerts = alerts[label[alerts]]
        leads = lead[timely_alerts][np.flatnonzero(np.diff(stay[timely_alerts], prepend=-1))]
        alerted_stay_count = np.count_nonzero(np.diff(stay[alerts], prepend=-1))
        curve.append({
            "event-sensitivity": len(leads) / events.sum(),
            "lead-time": float(np.median(leads)) if len(leads) else None,
            "alerts-per-100-patient-days": 100 * len(alerts) / patient_days,
            "patients-alerted-per-event-caught": alerted_stay_count / len(leads) if len(leads) else None,
        })
    return {
        "curve": curve,
        "auroc-per-prediction": roc_auc_score(label, score),
        "auroc-per-stay": roc_auc_score(events, np.maximum.reduceat(score, starts)),
    }


if job.get("polars"):
    import polars as pl

start_time = time.perf_counter()
if job.get("polars"):
    log = pl.read_csv(job["log"], schema_overrides={"record": pl.Categorical}).to_pandas()
else:
    log = pd.read_csv(job["log"], engine="pyarrow", dtype={"record": "category"})
if "challenge" in job:
    rows = read_challenge(job["challenge"], set(log.record.cat.categories))
    stays = rows.groupby("record").agg(end=("ICULOS", "max"), status=("SepsisLabel", "max"))
    stays["event_time"] = rows[rows.SepsisLabel == 1].groupby("record").ICULOS.min() + 6
    stays = stays.reset_index()
else:
    stays = pd.read_csv(job["stays"], engine="pyarrow")
result = {"model": audit_log(log, stays, job["thresholds"]), "seconds": time.perf_counter() - start_time}
if "challenge" in job:
    result["news2"] = audit_log(build_news2_log(rows, stays).astype({"record": "category"}), stays, range(21))
print(json.dumps(result))
