"""The four networks in PyTorch, with fused Adam. Given validation rows, it applies the paper's epoch selection."""
import json

import numpy as np
import torch
from networks_common import channels, column_count, measure_min_scoring_seconds, job, options, read_split, measure_seconds, time_step_count
from torch import nn
from torch.nn import functional as F

dropout_rate = options["dropout"]


class DropoutLstm(nn.Module):
    """Dropout with one mask for all time steps, then an LSTM."""

    def __init__(self, input_size, units, bidirectional=True):
        super().__init__()
        self.lstm = nn.LSTM(input_size, units // 2 if bidirectional else units, batch_first=True, bidirectional=bidirectional)

    def forward(self, x):
        if self.training:
            x = x * F.dropout(x.new_ones(len(x), 1, x.shape[2]), dropout_rate)
        return self.lstm(x)[0]


class LastTimeStep(nn.Module):
    def forward(self, x):
        return x[:, -1]


class ChannelwiseLstm(nn.Module):
    def __init__(self, units):
        super().__init__()
        self.channel_indices = [torch.tensor(column_indices) for column_indices in channels]
        self.stacks = nn.ModuleList(nn.Sequential(DropoutLstm(len(column_indices), units), DropoutLstm(units, units)) for column_indices in channels)

    def forward(self, x):
        return torch.cat([stack(x.index_select(2, column_indices)) for column_indices, stack in zip(self.channel_indices, self.stacks)], 2)


class EncoderBlock(nn.Module):
    def __init__(self):
        super().__init__()
        attention_width, feed_forward_width = options["heads"] * column_count, options["feed_forward"]
        self.project = nn.Sequential(nn.LayerNorm(column_count, 1e-6), nn.Linear(column_count, 3 * attention_width))
        self.merge = nn.Linear(attention_width, column_count)
        self.feed_forward = nn.Sequential(nn.LayerNorm(column_count, 1e-6), nn.Linear(column_count, feed_forward_width), nn.ReLU(), nn.Linear(feed_forward_width, column_count))

    def forward(self, x):
        query, key, value = (part.transpose(1, 2) for part in self.project(x).view(len(x), time_step_count, 3, -1, column_count).unbind(2))
        x = x + self.merge(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.positional_encoding = (torch.rand(time_step_count, column_count) - 0.5) / 10
        self.blocks = nn.Sequential(*(EncoderBlock() for _ in range(options["blocks"])))

    def forward(self, x):
        return self.blocks(x + self.positional_encoding).mean(1)


def build_model():
    units = options["units"]

    def build_recurrent_layers(input_size):
        return [DropoutLstm(input_size, units), DropoutLstm(units, units, bidirectional=False), LastTimeStep(), nn.Dropout(dropout_rate)]

    def build_dense_layers(input_size):
        return [nn.Linear(input_size, units), nn.ReLU()]

    layers = {
        "lstm": lambda: build_recurrent_layers(column_count),
        "channelwise-lstm": lambda: [ChannelwiseLstm(options["channel_units"]), *build_recurrent_layers(len(channels) * options["channel_units"])],
        "transformer": lambda: [Encoder(), nn.BatchNorm1d(column_count, 1e-3, 0.01), nn.Dropout(dropout_rate), *build_dense_layers(column_count)],
        "mlp": lambda: [*build_dense_layers(column_count), nn.Dropout(dropout_rate), *build_dense_layers(units), nn.Dropout(dropout_rate)],
    }[job["kind"]]()
    return nn.Sequential(*layers, nn.Linear(units, 1), nn.Flatten(0))


def run_epoch(model, optimizer, x, y):
    model.train()
    for row_indices in torch.randperm(len(x)).split(options["batch_size"]):
        if len(row_indices) > 1:
            optimizer.zero_grad()
            F.binary_cross_entropy_with_logits(model(x[row_indices]), y[row_indices]).backward()
            optimizer.step()


@torch.inference_mode()
def compute_logits(model, x, batch_size=256):
    model.eval()
    return torch.cat([model(batch) for batch in x.split(batch_size)])


def create_model_and_optimizer(seed):
    torch.manual_seed(seed)
    model = build_model()
    return model, torch.optim.Adam(model.parameters(), options["learning_rate"], eps=1e-7, fused=True)


def fit_model(seed, data):
    from sklearn.metrics import auc, precision_recall_curve

    model, optimizer = create_model_and_optimizer(seed)
    x, y = data["validation"]
    epochs = []
    for _ in range(options["epochs"]):
        run_epoch(model, optimizer, *data["train"])
        logits = compute_logits(model, x)
        precision, recall, _ = precision_recall_curve(y, logits)
        loss = F.binary_cross_entropy_with_logits(logits, y).item()
        epochs.append((-auc(recall, precision), loss, {name: value.clone() for name, value in model.state_dict().items()}))
    candidates = sorted(epochs, key=lambda epoch: epoch[:2])[:3]
    model.load_state_dict(min(candidates, key=lambda epoch: epoch[1])[2])
    return model


torch.set_num_threads(1)
torch.set_flush_denormal(True)

if __name__ == "__main__":
    data = {name: [torch.from_numpy(np.ascontiguousarray(part)) for part in read_split(name)] for name in job["files"]}
    if "validation" in data:
        scores = []
        total_seconds = measure_seconds(lambda: scores.extend(compute_logits(fit_model(seed, data), data["test"][0]).tolist() for seed in job["seeds"]))
        print(json.dumps({"seconds": total_seconds, "scores": scores}))
    else:
        model, optimizer = create_model_and_optimizer(1)
        times = [measure_seconds(lambda: run_epoch(model, optimizer, *data["train"])) for _ in range(options["epochs"])]
        test = data["test"][0]
        scoring_seconds = measure_min_scoring_seconds(lambda batch_size: compute_logits(model, test, batch_size), [32, 256])
        print(json.dumps({"peer": "PyTorch", "training": min(times[1:]), "scoring": scoring_seconds, "scores": compute_logits(model, test).tolist()}))
