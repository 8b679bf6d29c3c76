#!/usr/bin/env bash
# The tools that only the slow tests need. scripts/test leaves this out unless they are to run.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

npm_install_old jest@23.6.0
npm_install_old jest@24.9.0
conda_install gradle=9.3 gradle
pip_install cython==3.3.2
