"""Bootstraps the weighted AUROC with NumPy and scikit-learn, and refits Kaplan-Meier censoring weights in each resample."""
import json
import sys
import time

import numpy as np
from sklearn.metrics import roc_auc_score

settings = json.loads(sys.argv[1])
with open(settings["path"]) as file:
    months, censored, label, risk = np.array(json.load(file)).T
order = np.lexsort((censored, months))
censored, label, risk = censored[order], label[order], risk[order]
generator = np.random.default_rng(1)
start = time.perf_counter()
for _ in range(settings["resamples"]):
    counts = np.bincount(generator.integers(len(risk), size=len(risk)), minlength=len(risk))
    at_risk = np.maximum(np.cumsum(counts[::-1])[::-1], 1)
    followed = np.maximum(np.cumprod(1 - counts * censored / at_risk), 1e-9)
    roc_auc_score(label, risk, sample_weight=counts * (1 - censored) / followed)
print(json.dumps({"seconds": time.perf_counter() - start}))
