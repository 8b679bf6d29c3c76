#!/usr/bin/env bash
# Lints all Python but the fixtures, whose faults are their purpose, and checks the types of what pdebug embeds.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

project_files '*.py' ':!fixtures' | xargs -0 --no-run-if-empty ruff check --quiet --no-cache --line-length 120

# One folder at a time, since several have a module of the same name.
project_files 'src/*.py' | xargs -0 dirname | sort -u |
    xargs -d '\n' -n 1 mypy --strict --no-error-summary --cache-dir "$PDEBUG_TOOLS/mypy-cache"
