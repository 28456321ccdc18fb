"""A standard bootstrap loop over scikit-learn's AUROC."""
import json
import sys
import time

import numpy as np
from sklearn.metrics import roc_auc_score

job = json.loads(sys.argv[1])
risk, labels = np.fromfile(job["risk"]), np.fromfile(job["labels"], np.uint8)
random = np.random.default_rng(1)
roc_auc_score(labels, risk)
start_time = time.perf_counter()
aurocs = []
for _ in range(job["resamples"]):
    row_indices = random.integers(0, len(risk), len(risk))
    aurocs.append(roc_auc_score(labels[row_indices], risk[row_indices]))
print(json.dumps({"seconds": time.perf_counter() - start_time, "interval": np.quantile(aurocs, [0.025, 0.975]).tolist()}))
