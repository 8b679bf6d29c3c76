#!/usr/bin/env bash
# Valgrind counts the instructions that `triage` executes, which a busy machine does not change.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install valgrind
