#!/usr/bin/env bash
# Usage: install-tfjs-node.sh [--build]
# Installs @tensorflow/tfjs-node into node_modules in the working directory, for `engine: tensorflow`.
# The package's installer downloads TensorFlow from outside npm. If that fails, or with --build, this script compiles
# the binding against conda-forge's libtensorflow, which requires Linux, micromamba and a C++ compiler ($CXX or c++).
# If the binding requires LD_PRELOAD, stdout is the `export` command that sets it. All other output goes to stderr.
set -euo pipefail
exec 3>&1 >&2
package_directory="$PWD/node_modules/@tensorflow/tfjs-node"
library_directory="$package_directory/deps/lib"
compiler="${CXX:-c++}"

exit_with_error() {
  echo "$1"
  exit 1
}

load_package() { node --eval "require('@tensorflow/tfjs-node')"; }

[[ $# == 0 || "$*" == --build ]] || exit_with_error "Usage: $0 [--build]"

# Without --save-optional, npm skips an optional peer dependency even when the command names it.
npm install --no-save --save-optional --ignore-scripts @tensorflow/tfjs-node@4.22.0
if [[ $# == 0 ]] && npm rebuild --ignore-scripts=false @tensorflow/tfjs-node; then exit; fi

for program in micromamba "$compiler"; do
  command -v "$program" >/dev/null || exit_with_error "Building tfjs-node requires $program. Install it, or add it to PATH."
done

rm -rf "$package_directory/deps"
micromamba create --yes --quiet --prefix "$package_directory/deps" --channel conda-forge 'libtensorflow=2.19.*=cpu*'
mkdir -p "$package_directory/lib/napi-v8"
"$compiler" -std=c++17 -O2 -w -shared -fPIC -DNAPI_VERSION=8 "$package_directory"/binding/tfjs_{backend,binding}.cc \
  -I "$(node --print 'path.resolve(process.execPath, "../../include/node")')" -I "$package_directory/deps/include" \
  -L "$library_directory" -ltensorflow -ltensorflow_framework -Wl,-rpath,'$ORIGIN/../../deps/lib' \
  -o "$package_directory/lib/napi-v8/tfjs_binding.node"

if ! load_package 2>/dev/null; then
  # Node.js has already loaded the system's libstdc++, which can be older than the one that libtensorflow requires.
  LD_PRELOAD="$library_directory/libstdc++.so.6" load_package
  echo "The system's libstdc++ is too old for libtensorflow. Run this command before crashcart:"
  printf 'export LD_PRELOAD=%q\n' "$library_directory/libstdc++.so.6" >&3
fi
