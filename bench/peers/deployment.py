"""The retraining scenario as a plain XGBoost loop. It is also an independent check of the results."""
import json
import sys
import time

import numpy as np
import xgboost
from sklearn.metrics import auc, precision_recall_curve, roc_curve

job = json.loads(sys.argv[1])
table = np.fromfile(job["path"], np.float32).reshape(job["size"], -1)
untreated, features = table[:, 0].copy(), np.ascontiguousarray(table[:, 1:])
row_count = len(untreated)
cutoffs = [row_count * interval // 10 for interval in range(11)]
random = np.random.default_rng(1)
held_out = random.random(row_count) < 0.2
settings = {"objective": "binary:logistic", "tree_method": "hist", "max_depth": 6, "eta": 0.3, "nthread": 1}


def sample_rows(mask, fraction):
    row_indices = np.flatnonzero(mask)
    return random.permutation(row_indices)[: round(fraction * len(row_indices))]


def simulate_intervention(alerts, labels, rate):
    """Returns the labels recorded after intervention on `alerts` at `rate`, and a mask of the treated rows."""
    recorded, is_treated = labels.copy(), np.zeros(len(labels), np.float32)
    if rate > 0:
        true_alerts = alerts & (labels == 1)
        treated = sample_rows(true_alerts, min(1, 1.2 * rate))
        is_treated[treated] = is_treated[sample_rows(alerts & (labels == 0), min(1, 1.2 * rate))] = 1
        recorded[treated[: round(rate * true_alerts.sum())]] = 0
        recorded[sample_rows(~alerts & (labels == 0), 0.01)] = 1
    return recorded, is_treated


def compute_metrics(labels, risks, threshold):
    false_positive_rates, true_positive_rates, _ = roc_curve(labels, risks)
    precision, recall, _ = precision_recall_curve(labels, risks)
    return {
        "auroc": auc(false_positive_rates, true_positive_rates),
        "auprc": auc(recall, precision),
        "sensitivity": float((risks[labels == 1] >= threshold).mean()),
        "specificity": float((risks[labels == 0] < threshold).mean()),
    }


def run_arm(rate, arm):
    recorded, is_treated = untreated.copy(), np.zeros(row_count, np.float32)
    for end in cutoffs[1:10]:
        is_included = is_treated[:end] == 0 if arm == "drop" else np.ones(end, bool)
        inputs = features
        if arm == "feature":
            inputs = np.column_stack([features, np.where(np.arange(row_count) < end, is_treated, 0)])
        train, test = np.flatnonzero(is_included & ~held_out[:end]), np.flatnonzero(is_included & held_out[:end])
        model = xgboost.train(settings, xgboost.QuantileDMatrix(inputs[train], recorded[train], nthread=1), 100)
        held_out_risks, prospective_risks = model.inplace_predict(inputs[test]), model.inplace_predict(inputs[end:])
        _, true_positive_rates, thresholds = roc_curve(recorded[test], held_out_risks)
        threshold = thresholds[np.abs(true_positive_rates - 0.9).argmin()]
        recorded[end:], is_treated[end:] = simulate_intervention(prospective_risks >= threshold, untreated[end:], rate)
        compute_metrics(recorded[test], held_out_risks, threshold)
        compute_metrics(untreated[test], held_out_risks, threshold)
        compute_metrics(recorded[end:], prospective_risks, threshold)
        yield compute_metrics(untreated[end:], prospective_risks, threshold)


xgboost.train(settings, xgboost.QuantileDMatrix(features[:500], untreated[:500]), 2)
start_time = time.process_time()
results = [result for rate in job["rates"] for arm in job["arms"] for result in run_arm(rate, arm)]
means = {metric: np.mean([result[metric] for result in results]) for metric in results[0]}
print(json.dumps({"seconds": time.process_time() - start_time, **means}))
