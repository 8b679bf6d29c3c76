#!/usr/bin/env bash
# Lints all JavaScript and CSS but the fixtures, whose faults are their purpose, and checks the types of what pdebug embeds.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

# Unused names are left to tsc, which knows a page script's globals. The browser check wants the text as it is shown.
project_files '*.js' '*.cjs' '*.mjs' '*.css' ':!fixtures' | xargs -0 biome lint --error-on-warnings \
    --skip correctness/noUnusedVariables --skip performance/useDomNodeTextContent

project_files 'src/*.js' 'src/*.cjs' 'src/*.mjs' | xargs -0 tsc --noEmit --allowJs --checkJs --strict --skipLibCheck \
    --noUnusedLocals --target es2022 --module node16 \
    --types node --typeRoots "$PDEBUG_TOOLS/npm/@types/node/node_modules/@types"
