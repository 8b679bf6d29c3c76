#!/usr/bin/env bash
# The browser that opens `show --format html` in the tests.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install chromium
