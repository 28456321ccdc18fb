"""Exports every scikit-learn classifier with each of skl2onnx's options and label types, for onnx-sweep.ts.

Usage: python export_classifiers.py OUTPUT_DIRECTORY
"""
import itertools
import json
import sys
import warnings
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators

# The last label of each list is the event.
LABELS_BY_TYPE = {
    "binary": [0, 1],
    "signed": [-1, 1],
    "integer": [4, 2],
    "boolean": [False, True],
    "text": ["Alive", "Dead"],
    "reversed": ["Living", "Dead"],
    "multiclass": ["Home", "Care", "Dead"],
}
OPTIONS_BY_NAME = {
    "zipmap": {},
    "matrix": {"zipmap": False},
    "columns": {"zipmap": "columns"},
    "labels": {"zipmap": False, "output_class_labels": True},
    "nocl": {"zipmap": False, "nocl": True},
    "raw-zipmap": {"raw_scores": True},
    "raw-matrix": {"zipmap": False, "raw_scores": True},
}
# Small models, each with some signal on features from 0 to 3.
SMALL_PARAMETERS = {
    "n_estimators": 5, "max_iter": 40, "random_state": 0, "radius": 1.2, "binarize": 1.5, "hidden_layer_sizes": (4,),
}


def create_classifiers() -> dict:
    members = [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=3))]
    classifiers = {
        "SVC-probability": SVC(probability=True),
        "SGDClassifier-log": SGDClassifier(loss="log_loss", alpha=0.1),
        "SGDClassifier-huber": SGDClassifier(loss="modified_huber", alpha=0.1),
        "StackingClassifier": StackingClassifier(members, cv=2),
        "VotingClassifier": VotingClassifier(members, voting="soft", flatten_transform=False),
        "VotingClassifier-hard": VotingClassifier(members, flatten_transform=False),
        "OneVsRestClassifier": OneVsRestClassifier(LogisticRegression()),
        "OneVsOneClassifier": OneVsOneClassifier(LogisticRegression()),
    }
    for name, classifier_type in all_estimators("classifier"):
        try:
            classifiers.setdefault(name, classifier_type())
        except TypeError:
            pass  # A meta-estimator that requires a base estimator.
    for classifier in classifiers.values():
        parameters = classifier.get_params(deep=False)
        classifier.set_params(**{name: value for name, value in SMALL_PARAMETERS.items() if name in parameters})
    return classifiers


def compute_expected_scores(classifier, features: np.ndarray, event) -> dict:
    event_index = list(classifier.classes_).index(event)
    expected = {}
    if hasattr(classifier, "predict_proba"):
        expected["probabilities"] = classifier.predict_proba(features)[:, event_index].tolist()
    if hasattr(classifier, "decision_function"):
        margins = classifier.decision_function(features)
        expected["margins"] = (margins[:, event_index] if margins.ndim == 2 else margins * (2 * event_index - 1)).tolist()
    return expected


def export_classifiers(output_directory: Path) -> None:
    generator = np.random.default_rng(0)
    features = generator.uniform(0, 3, (260, 3)).astype(np.float32)
    severity = features @ [1.0, -0.8, 0.5] + generator.normal(0, 0.8, len(features))
    ranks = severity.argsort().argsort() / len(severity)
    training_features, test_features = features[:200], features[200:]
    exports, failures = [], []
    for (name, classifier), (label_type, labels) in itertools.product(create_classifiers().items(), LABELS_BY_TYPE.items()):
        try:
            classifier.fit(training_features, np.array(labels)[(ranks[:200] * len(labels)).astype(int)])
            expected = compute_expected_scores(classifier, test_features, labels[-1])
        except Exception as error:
            failures.append(f"{name}.{label_type}: {type(error).__name__}")
            continue
        for option_name, options in OPTIONS_BY_NAME.items():
            file_name = f"{name}.{label_type}.{option_name}.onnx"
            try:
                model = to_onnx(classifier, training_features[:1], options={id(classifier): dict(options)})
            except Exception as error:
                failures.append(f"{file_name}: {type(error).__name__}")
                continue
            (output_directory / file_name).write_bytes(model.SerializeToString())
            exports.append({"fileName": file_name, "event": labels[-1], **expected})
    manifest = {"rows": test_features.tolist(), "exports": exports, "failures": failures}
    (output_directory / "manifest.json").write_text(json.dumps(manifest))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    export_classifiers(Path(sys.argv[1]))
