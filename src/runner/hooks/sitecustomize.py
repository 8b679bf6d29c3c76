"""Loaded by every Python process of a test command: attaches pdebug's listeners once a runner is imported."""

from __future__ import annotations

import os
import sys

# Importing `typing` would slow the start of every interpreter.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))
LISTENERS = {"unittest": "pdebug_unittest", "_pytest.config": "pdebug_pytest"}


class Watcher:
    """An import hook that lets the usual finders and loaders do the work."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in LISTENERS:
            return None
        # Taken out meanwhile, since this hook is among the finders.
        listener = LISTENERS.pop(name)
        finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        LISTENERS[name] = listener
        if spec is None or spec.loader is None or not hasattr(spec.loader, "exec_module"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_listen(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                sys.path.insert(0, HERE)
                try:
                    __import__(listener).attach(module)
                finally:
                    sys.path.remove(HERE)

        spec.loader.exec_module = execute_and_listen  # type: ignore[method-assign]
        return spec


def make_way() -> None:
    """Leaves `sys.path` as it would have been, and runs the `sitecustomize` that this one hides."""
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if "PDEBUG_HOOKS" in os.environ:
    sys.meta_path.insert(0, Watcher())
make_way()
