#!/usr/bin/env bash
# Compares imports of scikit-learn's classifiers with the originals, for each skl2onnx option. Requires install-peers.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
export_directory="$(mktemp -d)"
trap 'rm -r "$export_directory"' EXIT

"${CRASHCART_PEERS:-.peers}/main/bin/python" test/python/export_classifiers.py "$export_directory"
node test/python/onnx-sweep.ts "$export_directory"
