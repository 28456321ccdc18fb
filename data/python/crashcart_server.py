"""Fits and scores one estimator class for `kind: python`. Usage: crashcart_server.py ESTIMATOR DIRECTORY

A request on stdin is a little-endian uint32 length, a JSON header, and the buffers in the header's `byteCounts`. It
gets any number of `progress` and `checkpoint` frames on stdout, and then one `result` or `error` frame. A frame is two
uint32 lengths, a JSON header and a binary body.
"""

from __future__ import annotations

import inspect
import json
import os
import pickle
import random
import re
import struct
import sys
import time
import traceback

PICKLE_PROTOCOL = 5
PROGRESS_INTERVAL_SECONDS = 0.1


class ContractError(Exception):
    """The estimator does not follow scikit-learn's interface. The message contains no data."""


def write_frame(header: dict, body: bytes = b"") -> None:
    header_bytes = json.dumps(header).encode()
    responses.write(struct.pack("<II", len(header_bytes), len(body)) + header_bytes)
    responses.write(body)
    responses.flush()


def read_request() -> tuple[dict, dict[str, np.ndarray]] | None:
    """Returns a request's header and its named buffers, or None at the end of the input."""
    prefix = requests.read(4)
    if not prefix:
        return None
    header = json.loads(requests.read(struct.unpack("<I", prefix)[0]))
    # Unlike a bytearray, a NumPy array gets huge pages, which speed up the random access of tree learners.
    buffers = {name: np.empty(byte_count, np.uint8) for name, byte_count in header.pop("byteCounts").items()}
    for buffer in buffers.values():
        requests.readinto(buffer)
    return header, buffers


class Checkpoint:
    """The `checkpoint` argument of `fit`. A state is any picklable value."""

    def __init__(self, saved_state: np.ndarray | None) -> None:
        self.saved_state = saved_state

    def load(self) -> object:
        return None if self.saved_state is None else pickle.loads(self.saved_state)

    def save(self, state: object) -> None:
        write_frame({"type": "checkpoint"}, pickle.dumps(state, PICKLE_PROTOCOL))


def list_parameters(function: object) -> set[str]:
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:  # A compiled function may have no signature.
        return set()


def decode_parameter(value: object) -> object:
    """Restores the types that JSON lacks: a float that is written `float(1)`, and integer keys as in `class_weight`."""
    if isinstance(value, dict):
        return {int(key) if re.fullmatch(r"-?\d+", key) else key: decode_parameter(item) for key, item in value.items()}
    if isinstance(value, list):
        return [decode_parameter(item) for item in value]
    match = isinstance(value, str) and re.fullmatch(r"float\((.+)\)", value)
    return float(match[1]) if match else value


def find_weight_argument(estimator: object) -> str | None:
    """Returns the keyword under which `fit` takes sample weights. A pipeline passes them to its last step."""
    if "sample_weight" in list_parameters(estimator.fit):
        return "sample_weight"
    if not hasattr(estimator, "named_steps"):
        return None
    *transformers, (step_name, step) = estimator.steps
    # A resampler changes the rows, and the weights would no longer match them.
    if any(hasattr(transformer, "fit_resample") for _, transformer in transformers):
        return None
    argument = find_weight_argument(step)
    return argument and f"{step_name}__{argument}"


def accepts_missing_values(estimator: object) -> bool:
    try:
        return bool(estimator.__sklearn_tags__().input_tags.allow_nan)
    except AttributeError:
        return bool(getattr(estimator, "allow_nan", False))


class Server:
    """Each `handle_*` method takes a request's buffers and header fields, and returns a value and a body."""

    def __init__(self) -> None:
        self.models = {}
        self.last_progress_time = 0.0

    def handle_import(self, _buffers: dict) -> tuple:
        if sys.version_info < (3, 10):
            raise ContractError("`python` must be version 3.10 or later")
        global np
        import numpy as np
        from crashcart_environment import import_estimator

        self.factory, environment = import_estimator(*sys.argv[1:])
        return environment, b""

    def create_estimator(self, params: dict, seed: int) -> object:
        random.seed(seed)
        np.random.seed(seed)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
        seed_params = {"random_state": seed} if "random_state" in list_parameters(self.factory) else {}
        estimator = self.factory(**{**seed_params, **decode_parameter(params)})
        if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
            for name, value in estimator.get_params().items():
                if name.rpartition("__")[2] == "random_state" and value is None:
                    estimator.set_params(**{name: seed})
        return estimator

    def handle_inspect(self, _buffers: dict, params: dict) -> tuple:
        estimator = self.create_estimator(params, 0)
        for method_name in ("fit", "predict_proba"):
            if not hasattr(estimator, method_name):
                raise ContractError(f"with these `params`, it has no `{method_name}` method")
        if getattr(estimator, "_parameter_constraints", None):
            estimator._validate_params()
        capabilities = {
            "weights": find_weight_argument(estimator),
            "softTargets": getattr(estimator, "soft_targets", False),
            "missingValues": accepts_missing_values(estimator),
        }
        return [name for name, is_supported in capabilities.items() if is_supported], b""

    def report_progress(self, fraction: float) -> None:
        if time.monotonic() - self.last_progress_time >= PROGRESS_INTERVAL_SECONDS:
            self.last_progress_time = time.monotonic()
            write_frame({"type": "progress", "value": min(1.0, max(0.0, float(fraction)))})

    def handle_fit(self, buffers: dict, model_id: int, params: dict, seed: int, row_shape: list[int]) -> tuple:
        estimator = self.create_estimator(params, seed)

        def read_dataset(name: str) -> tuple | None:
            if f"{name}.features" not in buffers:
                return None
            features = np.frombuffer(buffers[f"{name}.features"], np.float32).reshape(-1, *row_shape)
            targets = np.frombuffer(buffers[f"{name}.targets"])
            weights = np.frombuffer(buffers[f"{name}.weights"]) if f"{name}.weights" in buffers else None
            has_soft_targets = getattr(estimator, "soft_targets", False)
            return features, targets if has_soft_targets else (targets > 0.5).astype(np.int64), weights

        features, targets, weights = read_dataset("train")
        optional_arguments = {
            "validation": read_dataset("validation"),
            "checkpoint": Checkpoint(buffers.get("checkpoint")),
            "report_progress": self.report_progress,
        }
        parameter_names = list_parameters(estimator.fit)
        arguments = {name: value for name, value in optional_arguments.items() if name in parameter_names}
        if weights is not None:
            arguments[find_weight_argument(estimator) or "sample_weight"] = weights
        estimator.fit(features, targets, **arguments)
        self.models[model_id] = estimator
        return None, b""

    def handle_predict(self, buffers: dict, model_id: int, row_shape: list[int]) -> tuple:
        estimator = self.models[model_id]
        features = np.frombuffer(buffers["features"], np.float32).reshape(-1, *row_shape)
        probabilities = np.asarray(estimator.predict_proba(features), np.float64)
        if probabilities.shape == (len(features), 2):
            probabilities = probabilities[:, list(getattr(estimator, "classes_", [0, 1])).index(1)]
        if probabilities.shape != (len(features),):
            raise ContractError("`predict_proba` must return an array of shape (rows, 2) or (rows,)")
        if not np.isfinite(probabilities).all():
            raise ContractError("`predict_proba` returned NaN or infinity. Check whether the fit diverged")
        if ((probabilities < -1e-6) | (probabilities > 1 + 1e-6)).any():
            raise ContractError("`predict_proba` returned a value outside 0 to 1")
        return None, probabilities.clip(0, 1).tobytes()

    def handle_save(self, _buffers: dict, model_id: int, path: str) -> tuple:
        with open(path, "wb") as file:
            pickle.dump(self.models[model_id], file, PICKLE_PROTOCOL)
        return None, b""

    def handle_load(self, _buffers: dict, model_id: int, path: str) -> tuple:
        with open(path, "rb") as file:
            self.models[model_id] = pickle.load(file)
        return None, b""

    def handle_release(self, _buffers: dict, model_id: int) -> tuple:
        self.models.pop(model_id, None)
        return None, b""


def describe_error(error: Exception, operation: str) -> str:
    """Quotes an exception's message only if it cannot contain a patient's value. Otherwise, gives its location."""
    if isinstance(error, ContractError):
        return str(error)
    name = type(error).__name__
    if operation in ("import", "inspect"):
        return f"{name}: {error}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"{name}: No module named '{error.name}'"
    if isinstance(error, OSError) and isinstance(error.errno, int):
        name += f" ({os.strerror(error.errno)})"
    frames = traceback.extract_tb(error.__traceback__)
    local_frames = [
        frame for frame in frames if frame.filename.startswith(sys.argv[2]) and "-packages" not in frame.filename
    ]
    frame = (local_frames or frames)[-1]
    location = f"{os.path.basename(frame.filename)}, line {frame.lineno}, in {frame.name}"
    return f"{name} at {location}. Its message is withheld, because it may contain a patient's value"


def handle_request(server: Server, header: dict, buffers: dict) -> None:
    operation = header.pop("operation")
    try:
        value, body = getattr(server, f"handle_{operation}")(buffers, **header)
    except Exception as error:
        is_transient = isinstance(error, (MemoryError, OSError))
        write_frame({"type": "error", "value": describe_error(error, operation), "isTransient": is_transient})
    else:
        write_frame({"type": "result", "value": value}, body)


def serve_requests() -> None:
    global requests, responses
    # File descriptors 0 and 1 are redirected, so that the estimator's `print` calls cannot corrupt a frame.
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    server = Server()
    while request := read_request():
        handle_request(server, *request)
        del request


if __name__ == "__main__":
    serve_requests()
