#!/usr/bin/env bash
# Lints all Python, tests and fixtures included.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

project_files '*.py' | xargs -0 --no-run-if-empty ruff check --quiet --no-cache --line-length 120
