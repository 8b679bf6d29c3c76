"""Connects this Python process to pdebug through debugpy, as soon as it is about to run a probed file.

Each breakpoint's condition calls `at`, which counts and logs without stopping. board.rs gives the folder's layout.
"""

# An expression may raise anything, and none of it may reach the observed program.
# ruff: noqa: BLE001

from __future__ import annotations

import builtins
import dis
import importlib.machinery
import importlib.util
import json
import os
import shlex
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

BOARD = os.path.dirname(os.path.abspath(__file__))
MAX_FRAMES = 30
LONGEST_TEXT = 4000

with open(os.path.join(BOARD, "plan.json"), encoding="utf-8") as plan_file:
    PLAN: dict[str, Any] = json.load(plan_file)
FILE_NAMES = tuple(os.path.basename(spot["file"]) for spot in PLAN["spots"])

posted: set[str] = set()
connected = False


def append(name: str, text: str) -> int:
    """Returns the size that the file had. Tests often replace `open`, so this stays below it."""
    descriptor = os.open(os.path.join(BOARD, name), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        size = os.fstat(descriptor).st_size
        os.write(descriptor, text.encode(errors="replace"))
        return size
    finally:
        os.close(descriptor)


def post(**sighting: object) -> None:
    append("seen.jsonl", json.dumps(sighting, ensure_ascii=False) + "\n")


def post_once(**sighting: object) -> None:
    if len(posted) < 1000 and repr(sighting) not in posted:
        posted.add(repr(sighting))
        post(**sighting)


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def evaluate(expression: str, frame: FrameType) -> object:
    # In one namespace, since a comprehension cannot see the locals given to `eval`.
    return eval(expression, {**frame.f_globals, **frame.f_locals})


def explain(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:LONGEST_TEXT]


def read(expression: str, frame: FrameType) -> dict[str, str]:
    try:
        return {"value": repr(evaluate(expression, frame))[:LONGEST_TEXT]}
    except Exception as error:
        return {"error": explain(error)}


def at(index: int) -> bool:
    """Handles one pass through a spot, and says whether debugpy should stop there."""
    spot = PLAN["spots"][index]
    callers = frames_from(sys._getframe(2))
    frame = next(it for it in callers if it.f_lineno == spot["line"] and it.f_code.co_filename.endswith(FILE_NAMES))
    try:
        if PLAN["condition"] and not evaluate(PLAN["condition"], frame):
            post_once(kind="passed", spot=index)
            return False
    except Exception as error:
        post_once(kind="passed", spot=index, error=explain(error))
        return False
    earlier = append(f"{index}.hits", ".")
    if spot["expressions"] and earlier < PLAN["max_values"]:
        stack = [
            {"function": it.f_code.co_name, "file": it.f_code.co_filename, "line": it.f_lineno}
            for it in frames_from(frame if PLAN["stack"] else None)
        ]
        post(kind="hit", spot=index, readings=[read(it, frame) for it in spot["expressions"]], stack=stack[:MAX_FRAMES])
    return bool(spot["stop"] and earlier < PLAN["max_stops"])


def lines_with_code(code: CodeType) -> set[int | None]:
    nested = (lines_with_code(it) for it in code.co_consts if isinstance(it, CodeType))
    return {line for _, line in dis.findlinestarts(code)}.union(*nested)


def import_debugpy() -> Any:
    """The interpreter's own debugpy, or else the one that pdebug found on PATH."""
    spec = importlib.util.find_spec("debugpy")
    standalone = os.environ.get("PDEBUG_PROBE_DEBUGPY")
    if spec is None and standalone:
        spec = importlib.machinery.PathFinder.find_spec("debugpy", [os.path.dirname(standalone)])
    if spec is None or spec.loader is None:
        post(kind="missing", install=f"{shlex.quote(sys.executable)} -m pip install debugpy")
        os._exit(1)
    if "debugpy" not in sys.modules:
        sys.modules["debugpy"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["debugpy"])
    return sys.modules["debugpy"]


def connect() -> None:
    global connected
    connected = True
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"
    try:
        debugpy = import_debugpy()
        # A new interpreter loads this module by itself.
        debugpy.configure(subProcess=False)
        debugpy.connect(("127.0.0.1", int(os.environ["PDEBUG_PROBE_PORT"])))
        debugpy.wait_for_client()
    except Exception as error:
        post(kind="fault", message=explain(error))
        os._exit(1)
    os.register_at_fork(after_in_child=reconnect)


def reconnect() -> None:
    """A forked child has none of the debugger's threads."""
    sys.modules["pydevd"].settrace_forked()


def on_audit(event: str, arguments: tuple[object, ...]) -> None:
    """Starting late spares the runner's own start-up, and every process that runs no probed file."""
    code = arguments[0] if event == "exec" else None
    if not isinstance(code, CodeType) or code.co_name != "<module>" or not code.co_filename.endswith(FILE_NAMES):
        return
    for index, spot in enumerate(PLAN["spots"]):
        if spot["file"] == os.path.realpath(code.co_filename):
            post_once(kind="bound" if spot["line"] in lines_with_code(code) else "no_code", spot=index)
            if not connected:
                connect()


def run_the_hidden_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != BOARD]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


run_the_hidden_sitecustomize()
vars(builtins)["__pdebug_at__"] = at
post(kind="attached")
sys.addaudithook(on_audit)
if PLAN["threads"]:
    connect()
