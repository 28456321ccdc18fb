"""Times the Python counterparts of the tabular learners, on rows that the caller has written."""
import functools
import json
import sys
import time

import lightgbm
import numpy as np
import xgboost
from imblearn.over_sampling import ADASYN, SMOTE
from scipy.sparse import csr_matrix
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

job = json.loads(sys.argv[1])
# The relative excess over the minimum loss that counts as equal loss.
LOSS_TOLERANCE = 1e-6


def read_split(split):
    values = np.fromfile(f"{job['directory']}/{split}-values", np.float32)
    targets = np.fromfile(f"{job['directory']}/{split}-targets").astype(int)
    if not job.get("sparse"):
        return values.reshape(-1, job["width"]), targets
    rows, columns, entries = values.reshape(-1, 3).T
    return csr_matrix((entries, (rows.astype(int), columns.astype(int))), (len(targets), job["width"])), targets


train, train_targets = read_split("train")
test, test_targets = read_split("test")


def measure_call(callback):
    """Returns the minimum duration of up to five calls of `callback`, within about one second, and the last result."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        start_time = time.perf_counter()
        result = callback()
        times.append(time.perf_counter() - start_time)
    return min(times), result


def fit_xgboost(options, seed):
    settings = dict(objective="binary:logistic", max_depth=options["depth"], eta=options["learning_rate"], seed=seed, nthread=1)
    return xgboost.train(settings, xgboost.QuantileDMatrix(train, train_targets), options["trees"]).inplace_predict


def fit_lightgbm(options, seed):
    settings = dict(
        objective="binary", max_depth=options["depth"], num_leaves=2 ** options["depth"], learning_rate=options["learning_rate"],
        lambda_l2=1, min_sum_hessian_in_leaf=1, seed=seed, num_threads=1, verbose=-1,
    )
    return lightgbm.train(settings, lightgbm.Dataset(train, train_targets), options["trees"]).predict


def wrap_scikit_learn(create_estimator):
    def fit(options, seed):
        model = create_estimator(options, seed).fit(train, train_targets)
        return lambda values: model.predict_proba(values)[:, 1]

    return {"scikit-learn": fit}


@functools.cache
def find_tolerance(solver, c, l1_ratio):
    """Returns the largest `tol` at which the solver's penalized loss is within LOSS_TOLERANCE of its minimum."""

    def compute_loss(tolerance):
        model = LogisticRegression(C=c, l1_ratio=l1_ratio, solver=solver, tol=tolerance, max_iter=1000, random_state=0)
        model.fit(train, train_targets)
        coefficients, intercept = model.coef_[0].astype(float), float(model.intercept_[0])
        logits = train @ coefficients + intercept
        # liblinear also penalizes the intercept.
        penalty = np.abs(coefficients).sum() + abs(intercept) if l1_ratio else coefficients @ coefficients / 2
        return (np.logaddexp(0, logits) - train_targets * logits).sum() + penalty / c

    losses = {tolerance: compute_loss(tolerance) for tolerance in (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6)}
    return max(tolerance for tolerance, loss in losses.items() if loss <= min(losses.values()) * (1 + LOSS_TOLERANCE))


def wrap_linear_solvers(solvers, l1_ratio):
    """Times each solver at equal loss. The search for `tol` is cached, and runs before the timed calls."""

    def create_fit(solver):
        def fit(options, seed):
            tolerance = find_tolerance(solver, options["c"], l1_ratio)
            model = LogisticRegression(C=options["c"], l1_ratio=l1_ratio, solver=solver, tol=tolerance, max_iter=1000, random_state=seed)
            model.fit(train, train_targets)
            return lambda values: model.predict_proba(values)[:, 1]

        fit.prepare = lambda options: find_tolerance(solver, options["c"], l1_ratio)
        return fit

    return {f"scikit-learn {solver}": create_fit(solver) for solver in solvers}


learners = {
    "gradient-boosting": {"XGBoost": fit_xgboost, "LightGBM": fit_lightgbm},
    "logistic": wrap_linear_solvers(["lbfgs", "newton-cholesky", "newton-cg"], l1_ratio=0),
    "lasso": wrap_linear_solvers(["liblinear"], l1_ratio=1),
    "random-forest": wrap_scikit_learn(
        lambda options, seed: RandomForestClassifier(
            options["trees"], min_samples_split=options["min_split"], min_samples_leaf=options["min_leaf"], random_state=seed
        )
    ),
    "adaboost": wrap_scikit_learn(
        lambda options, seed: AdaBoostClassifier(n_estimators=options["trees"], learning_rate=options["learning_rate"], random_state=seed)
    ),
    "naive-bayes": wrap_scikit_learn(lambda options, _: GaussianNB(var_smoothing=options["smoothing"])),
    "knn": wrap_scikit_learn(lambda options, _: KNeighborsClassifier(options["neighbours"], weights=options["votes"], metric=options["metric"])),
}
preprocessors = {
    "smote": lambda: len(SMOTE(random_state=1).fit_resample(train, train_targets)[1]),
    "adasyn": lambda: len(ADASYN(random_state=1).fit_resample(train, train_targets)[1]),
    "nearest": lambda: float(np.abs(KNNImputer().fit(train).transform(test)).mean()),
}


def measure_learner(peer, fit, options, seed_count):
    if hasattr(fit, "prepare"):
        fit.prepare(options)
    runs = []
    for seed in range(seed_count):
        training, score = measure_call(lambda: fit(options, seed))
        scoring, risks = measure_call(lambda: score(test))
        runs.append((training, scoring, roc_auc_score(test_targets, risks)))
    training, scoring, aurocs = zip(*runs)
    return dict(peer=peer, training=min(training), scoring=min(scoring), auroc=np.mean(aurocs))


if "preprocessors" in job:
    print(json.dumps([measure_call(preprocessors[name]) for name in job["preprocessors"]]))
else:
    print(json.dumps([
        [measure_learner(peer, fit, spec["options"], spec["seedCount"]) for peer, fit in learners[spec["kind"]].items()]
        for spec in job["learners"]
    ]))
