"""The whole PhysioNet study as one script: pandas, PyTorch, XGBoost and scikit-learn, with a process for each core."""
import json
import multiprocessing
import time

start_time = time.perf_counter()

import networks_torch as networks
import numpy as np
import pandas as pd
import torch
import xgboost
from icu_features import CHANNEL_COUNT, channels, build_hourly_grid, job, read_physionet
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import train_test_split
from window_features import compute_window_statistics


def add_cases(events, base_stays, stay_count):
    """Adds a stay for each of `base_stays`, vital and value, in which that vital is measured hourly near that value."""
    swept_channels = np.array([index for index, channel in enumerate(channels) if not channel["scores"]])
    cases_per_stay = job["cases"] // len(base_stays)
    random = np.random.default_rng(1)
    copies = []
    base_events = events[events.stay.isin(base_stays)].assign(stay=lambda rows: np.searchsorted(base_stays, rows.stay))
    hourly = base_events.iloc[np.zeros(48 * len(base_stays), int)].assign(stay=np.repeat(np.arange(len(base_stays)), 48), hour=np.tile(np.arange(48) + 0.5, len(base_stays)))
    for case in range(cases_per_stay):
        channel = swept_channels[case % len(swept_channels)]
        low, high = channels[channel]["bounds"][2:]
        value = low + (high - low) * (case / cases_per_stay + random.normal(0, 0.005, len(hourly)))
        for part in (base_events[base_events.channel != channel], hourly.assign(channel=channel, value=value)):
            copies.append(part.assign(stay=part.stay + stay_count + case * len(base_stays)))
    cases = pd.concat(copies)
    return pd.concat([events, cases.assign(series=cases.stay * CHANNEL_COUNT + cases.channel)], ignore_index=True), stay_count + cases_per_stay * len(base_stays)


def fit_and_score(kind, seed):
    if kind == "lstm":
        splits = {name: (torch.from_numpy(grid[rows]), torch.from_numpy(labels[rows])) for name, rows in (("train", train), ("validation", validation))}
        return networks.compute_logits(networks.fit_model(seed, splits), torch.from_numpy(grid)).numpy()
    if kind == "logistic":
        return LogisticRegression(C=0.001).fit(table[train], labels[train]).decision_function(table)
    settings = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.1, "nthread": 1, "seed": seed}
    return xgboost.train(settings, xgboost.QuantileDMatrix(table[train], labels[train], nthread=1), 100).inplace_predict(table)


def audit_model(kind, seed):
    scores = fit_and_score(kind, seed)
    risks = IsotonicRegression(out_of_bounds="clip").fit(scores[validation], labels[validation]).predict(scores)
    alerts, died = risks[validation] >= np.arange(101)[:, None] / 100, labels[validation] == 1
    candidates = np.argsort(-2 * (alerts & died).sum(1) / (alerts.sum(1) + died.sum()), kind="stable")[:3]
    threshold = candidates[(alerts[candidates][:, died].mean(1) - alerts[candidates][:, ~died].mean(1)).argmax()] / 100
    return {"kind": kind, "auroc": roc_auc_score(labels[test], scores[test]), "alerted": float((risks[len(labels) :] >= threshold).mean())}


def simulate_retraining(rate, replicate):
    random = np.random.default_rng(replicate)
    row_count = len(labels)
    held_out, recorded = random.random(row_count) < 0.2, labels.copy()
    for end in (row_count * interval // 10 for interval in range(1, 10)):
        train_rows, test_rows = np.flatnonzero(~held_out[:end]), np.flatnonzero(held_out[:end])
        scores = LogisticRegression(C=0.001).fit(table[train_rows], recorded[train_rows]).decision_function(table[:row_count])
        _, sensitivities, thresholds = roc_curve(recorded[test_rows], scores[test_rows])
        alerts, draws = scores[end:] >= thresholds[np.abs(sensitivities - 0.9).argmin()], random.random(row_count - end)
        recorded[end:] = np.where(alerts, labels[end:] * (draws >= rate), np.maximum(labels[end:], draws < 0.01 * (rate > 0)))
        for truth in (labels, recorded):
            roc_auc_score(truth[test_rows], scores[test_rows]), roc_auc_score(truth[end:], scores[end:])
    return {"kind": "retraining", "specificity": float((~alerts[labels[end:] == 0]).mean())}


def run_task(task):
    return task[0](*task[1:])


events, labels = read_physionet()
train, remaining_rows = train_test_split(np.arange(len(labels)), train_size=0.7, stratify=labels, random_state=1)
validation, test = train_test_split(remaining_rows, train_size=0.5, stratify=labels[remaining_rows], random_state=1)
events, stay_count = add_cases(events, np.sort(test[labels[test] == 0][: job["baseRecordCount"]]), len(labels))
grid, table = build_hourly_grid(events, stay_count), compute_window_statistics(events, stay_count, CHANNEL_COUNT)

tasks = [(audit_model, kind, seed) for kind in ("lstm", "gradient-boosting", "logistic") for seed in (1, 2, 3)]
tasks += [(simulate_retraining, rate, replicate) for rate in job["rates"] for replicate in range(job["replicates"])]
with multiprocessing.get_context("fork").Pool(job["cores"]) as pool:
    results = pool.map(run_task, tasks, chunksize=1)
print(json.dumps({"seconds": time.perf_counter() - start_time, "results": results}))
