"""Sweeps each vital over the base records' encoded grids with NumPy, and scores the cases in batches with PyTorch."""
import json

import networks_torch as networks
import numpy as np
import torch
from networks_common import job, read_split, measure_seconds, time_step_count

base_grids, _ = read_split("base")
model, _ = networks.create_model_and_optimizer(1)
random = np.random.default_rng(1)


def run_sweeps(batch_size, base_grids):
    case_count = detected_count = 0
    for sweep in job["sweeps"]:
        level, low, high = np.array(sweep["levels"], np.float32).T[..., None]
        records_per_batch = max(1, batch_size // len(level))
        for first_index in range(0, len(base_grids), records_per_batch):
            batch_grids = base_grids[first_index : first_index + records_per_batch]
            noise = sweep["noise"] * random.standard_normal((len(batch_grids), 1, time_step_count), np.float32)
            values = np.clip(np.round((level + noise) / sweep["resolution"]) * sweep["resolution"], low, high)
            grids = np.repeat(batch_grids[:, None], len(level), 1)
            grids[..., sweep["column"]] = (values - sweep["mean"]) / sweep["scale"]
            grids[..., sweep["mask"]] = 1
            logits = networks.compute_logits(model, torch.from_numpy(grids).flatten(0, 1), batch_size)
            alerts = logits.sigmoid().view(len(batch_grids), -1) >= 0.2
            detected_count += int((alerts[:, 1:] & ~alerts[:, :1]).sum())
            case_count += alerts[:, 1:].numel()
    return case_count, detected_count


# Selects the fastest batch size on 20 base records, which also warms up PyTorch.
batch_size = min([64, 256, 1024] * 2, key=lambda batch_size: measure_seconds(lambda: run_sweeps(batch_size, base_grids[:20])))
counts = []
min_seconds = min(measure_seconds(lambda: counts.append(run_sweeps(batch_size, base_grids))) for _ in range(job["repeats"]))
print(json.dumps({"seconds": min_seconds, "cases": counts[0][0]}))
