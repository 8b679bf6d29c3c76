#!/usr/bin/env bash
# Confinement for pdebug, and `script`, which gives the tests a terminal.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install bubblewrap bsdutils
