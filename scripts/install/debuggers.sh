#!/usr/bin/env bash
# The debuggers that `pdebug probe` drives.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install default-jdk-headless gcc libc6-dev
pip_install debugpy==1.8.17 debugpy
conda_install lldb=21 lldb-dap
conda_install delve=1.26 dlv
