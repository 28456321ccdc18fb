#!/usr/bin/env bash
# Installs the Python environments for the benchmark peers and the fixture generators. Requires micromamba.
set -euo pipefail
peers_directory="${CRASHCART_PEERS:-$(dirname "$0")/../.peers}"

micromamba create -y -p "$peers_directory/main" -c conda-forge python=3.12 pytorch-cpu 'py-xgboost>=3=cpu*' lightgbm \
  scikit-learn imbalanced-learn skl2onnx onnxmltools onnxruntime pandas polars pyarrow scipy
micromamba create -y -p "$peers_directory/keras" -c conda-forge python=3.12 tensorflow-cpu
