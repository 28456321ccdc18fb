#!/usr/bin/env bash
# Usage: test-tfjs-node.sh [--build]
# Trains on the `tensorflow` engine with the real @tensorflow/tfjs-node, and fails if another backend is used.
# Arguments and requirements are those of install-tfjs-node.sh.
# crashcart uses tfjs-node whenever it is installed, so this script installs it into a temporary copy of the working
# tree. The repository's own node_modules does not change.
set -euo pipefail
cd "$(dirname "$0")/.."

temp_directory="$(mktemp -d)"
trap 'rm -rf "$temp_directory"' EXIT
# --ignore-failed-read skips tracked files that were deleted from the working tree.
git ls-files -z --cached --others --exclude-standard -- . ':!node_modules' ':!dist' |
  tar --create --null --files-from - --ignore-failed-read | tar --extract --directory "$temp_directory"
cd "$temp_directory"

npm ci --include=dev --ignore-scripts
preload_command="$(scripts/install-tfjs-node.sh "$@")"
eval "$preload_command"

node --version
npx mocha test/learners/networks/{engines.test,imported-network.test,native-backend}.ts
