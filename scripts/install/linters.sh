#!/usr/bin/env bash
# The linters that scripts/lint/ runs.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install shellcheck
pip_install ruff==0.17.8 ruff
