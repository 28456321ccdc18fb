"""Exports four scikit-learn models to ONNX, with the exporter's defaults."""
import json
import sys
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

job = json.loads(sys.argv[1])
random = np.random.default_rng(1)
features = random.normal(size=(2000, job["columnCount"])).astype(np.float32)
labels = (features[:, :8].sum(1) + features[:, 8] * features[:, 9] + random.logistic(size=len(features)) > 2).astype(int)
models = {
    "random forest": RandomForestClassifier(random_state=1),
    "gradient boosting": GradientBoostingClassifier(random_state=1),
    "network": MLPClassifier(early_stopping=True, random_state=1),
    "logistic regression": LogisticRegression(),
}
for name, model in models.items():
    Path(job["directory"], f"{name}.onnx").write_bytes(to_onnx(model.fit(features, labels), features[:1]).SerializeToString())
print(json.dumps(list(models)))
