"""A recurrent network in PyTorch with scikit-learn's interface, for `kind: python` with `input: sequence`."""

import numpy as np
import torch
from torch import nn

SCORING_BATCH_SIZE = 1024


class GruNetwork(nn.Module):
    def __init__(self, column_count: int, units: int) -> None:
        super().__init__()
        self.gru = nn.GRU(column_count, units, batch_first=True)
        self.output = nn.Linear(units, 1)

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        return self.output(self.gru(sequences)[1][-1]).squeeze(1)


def copy_weights(network: nn.Module) -> dict[str, np.ndarray]:
    """Returns NumPy arrays, whose pickle is reproducible. A tensor's pickle contains a memory address."""
    return {name: tensor.numpy().copy() for name, tensor in network.state_dict().items()}


def convert_dataset(features: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> list[torch.Tensor]:
    weights = np.ones(len(targets)) if weights is None else weights / weights.mean()
    return [torch.as_tensor(array, dtype=torch.float32) for array in (features, targets, weights)]


def compute_loss(network: nn.Module, dataset: list[torch.Tensor], rows: torch.Tensor) -> torch.Tensor:
    features, targets, weights = (tensor[rows] for tensor in dataset)
    return nn.functional.binary_cross_entropy_with_logits(network(features), targets, weights, reduction="sum")


class GruClassifier:
    # The loss accepts real-valued targets, which the `corrected` mitigation requires.
    soft_targets = True

    def __init__(
        self, units: int = 16, epochs: int = 20, batch_size: int = 64, learning_rate: float = 0.003, random_state: int = 0
    ) -> None:
        self.units = units
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X, y, sample_weight=None, validation=None, checkpoint=None, report_progress=None) -> "GruClassifier":
        """Trains on `X` of shape (records, hours, columns), and keeps the epoch with the lowest validation loss."""
        torch.manual_seed(self.random_state)
        network = GruNetwork(X.shape[2], self.units)
        optimizer = torch.optim.Adam(network.parameters(), self.learning_rate)
        training_set = convert_dataset(X, y, sample_weight)
        validation_set = validation and convert_dataset(*validation)

        state = checkpoint and checkpoint.load()
        if state:
            network.load_state_dict(state["network"])
            optimizer.load_state_dict(state["optimizer"])
            torch.set_rng_state(state["rng"])
        else:
            state = {"epoch": 0, "best_loss": np.inf}

        while state["epoch"] < self.epochs:
            for rows in torch.randperm(len(X)).split(self.batch_size):
                optimizer.zero_grad()
                (compute_loss(network, training_set, rows) / len(rows)).backward()
                optimizer.step()
            loss = 0.0
            if validation_set:
                with torch.no_grad():
                    batches = torch.arange(len(validation_set[0])).split(SCORING_BATCH_SIZE)
                    loss = sum(compute_loss(network, validation_set, rows).item() for rows in batches)
            if state["epoch"] == 0 or loss <= state["best_loss"]:
                state.update(best_loss=loss, best_network=copy_weights(network))
            state.update(
                epoch=state["epoch"] + 1,
                network=network.state_dict(),
                optimizer=optimizer.state_dict(),
                rng=torch.get_rng_state(),
            )
            if checkpoint:
                checkpoint.save(state)
            if report_progress:
                report_progress(state["epoch"] / self.epochs)

        network.load_state_dict({name: torch.tensor(array) for name, array in state["best_network"].items()})
        self.weights_ = copy_weights(network)
        return self

    def predict_proba(self, X) -> np.ndarray:
        # Computing in float64 and rounding to float32 makes a record's risk independent of the rest of its batch.
        network = GruNetwork(X.shape[2], self.units).double()
        network.load_state_dict({name: torch.tensor(array) for name, array in self.weights_.items()})
        with torch.no_grad():
            logits = torch.cat([network(batch.double()) for batch in torch.as_tensor(X).split(SCORING_BATCH_SIZE)])
        risks = logits.sigmoid().float().numpy()
        return np.column_stack([1 - risks, risks])
