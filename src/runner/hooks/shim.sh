#!/bin/sh
# Stands first on a test command's PATH under the names of several programs, so that
# a script or Makefile cannot lose the results.

here=${0%/*}
program=${0##*/}
hooks=${here%/*}

# Only the rest of PATH is searched, or a wrapper ahead of this script that calls on to it would be called again.
path=:$PATH:
rest=${path#*":$here:"}
real=$(PATH=${rest%:} command -v "$program") || {
    echo "$program: not found" >&2
    exit 127
}
# A version manager that falls back on PATH would loop too, and build scripts that watch PATH would run anew.
while [ "$path" != "${path#*":$here:"}" ]; do path=${path%%":$here:"*}:${path#*":$here:"}; done
path=${path#:}
PATH=${path%:}

if [ -z "${PDEBUG_HOOKS-}" ]; then exec "$real" "$@"; fi

case $program in
node)
    case ${NODE_OPTIONS-} in
    *"$hooks"*) ;;
    *) export NODE_OPTIONS="${PDEBUG_PRELOAD-} ${NODE_OPTIONS-}" ;;
    esac
    exec "$real" "$@"
    ;;
py*)
    case ${PYTHONPATH-} in
    *"$hooks"*) ;;
    *) export PYTHONPATH="$hooks${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
    exec "$real" "$@"
    ;;
esac

# Runners that Go's or Cargo's tests start are not listened to.
unset PDEBUG_HOOKS
if [ "$program" = go ]; then exec "$real" "$@"; fi

action=
for word; do
    case $action$word in
    +* | -*) ;;
    nextestrun | nextestr) action=nextest-run ;;
    nextest*) action=${action:-$word} ;;
    *) action=$word ;;
    esac
    if [ -n "$action" ] && [ "$action" != nextest ]; then break; fi
done
case $action in
test | t | nextest-run) ;;
*) exec "$real" "$@" ;;
esac

# Quiet output names no test, and stopping early would hide how the other tests fare.
more=--no-fail-fast
case " $* " in *fail-fast* | *" --max-fail"* | *" --ff "* | *" --nff "* | *" --no-run "*) more= ;; esac
for word; do
    shift
    case $word in
    -q | --quiet) ;;
    --)
        set -- "$@" ${more:+"$more"} --
        more=
        ;;
    *) set -- "$@" "$word" ;;
    esac
done
pwd -P >>"$hooks/cargo-folders"
exec "$real" "$@" ${more:+"$more"}
