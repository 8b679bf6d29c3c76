#!/usr/bin/env bash
# The real Claude Code CLI, which the tests run against a scripted model.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

npm_install @anthropic-ai/claude-code@2.1.358 claude
