#!/usr/bin/env bash
# Installs the Python environment of `npm run test:python`, unless it exists. Requires micromamba.
set -euo pipefail
environment_directory="${CRASHCART_PEERS:-$(dirname "$0")/../.peers}/learners"

"$environment_directory/bin/python" -c 'import sklearn, torch' 2>/dev/null ||
  micromamba create --yes --quiet --prefix "$(realpath -m "$environment_directory")" --channel conda-forge scikit-learn pytorch-cpu
