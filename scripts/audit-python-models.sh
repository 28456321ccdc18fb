#!/usr/bin/env bash
# Audits models served by real Python programs, including an MLflow server. Requires micromamba and install-peers.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
peers_directory="${CRASHCART_PEERS:-.peers}"

# MLflow 3.10's server calls a method that Starlette 1.0 removed.
[ -d "$peers_directory/mlflow" ] || micromamba create -y -p "$peers_directory/mlflow" -c conda-forge python=3.12 mlflow-skinny \
  flask fastapi 'starlette<1' uvicorn scikit-learn pandas pyarrow
npm run --silent setup
npx mocha test/python/served-models.ts
