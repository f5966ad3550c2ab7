#!/bin/sh
# Runs the pinned Bun with the given arguments, first installing the locked dependencies if they are not there.
# It needs only npm, or any Bun, to install with, and runs no package's install script.
set -eu
cd "$(dirname "$0")/.."

run_if_installed() {
  # Bun's own install script moves the runtime from the first place to the second.
  for folder in "$PWD"/node_modules/@oven/bun-*/bin "$PWD/node_modules/.bin"; do
    if "$folder/bun" --version >/dev/null 2>&1; then
      export PATH="$folder:$PATH"
      exec "$folder/bun" "$@"
    fi
  done
}

run_if_installed "$@"
if command -v npm >/dev/null; then
  # An outer --allow-scripts is handed down, and npm refuses it for a project.
  unset npm_config_allow_scripts
  # These flags undo what an outer "npm install --global" or NODE_ENV=production would hand down.
  npm ci --ignore-scripts --include=dev --include=optional --global=false --location=project --prefix . >&2
else
  bun install --ignore-scripts --no-save >&2
fi
run_if_installed "$@"
echo "The bun package has no runtime that works on this machine. regulator builds on Linux and macOS." >&2
exit 1
