#!/usr/bin/env bash
# What builds Python's extension modules, and the JavaScript runners ava and uvu.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install gcc libc6-dev python3-dev
# The last line of releases that runs on Node 20.
npm_install ava@6.4.1
npm_install uvu@0.5.6
