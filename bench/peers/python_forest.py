"""Fits and scores a forest in a plain script, on the arrays that cases/python-learner.ts wrote."""

import json
import sys
import time

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

settings = json.loads(sys.argv[1])
features = np.fromfile(f"{settings['directory']}/features", np.float32).reshape(-1, settings["width"])
targets = np.fromfile(f"{settings['directory']}/targets").astype(np.int64)

start_time = time.perf_counter()
risks = ExtraTreesClassifier(**settings["params"]).fit(features, targets).predict_proba(features)[:, 1]
seconds = time.perf_counter() - start_time
risks.tofile(f"{settings['directory']}/risks")
print(json.dumps(seconds))
