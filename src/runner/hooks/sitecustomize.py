"""Loaded by every Python process of a test command, to start `pdebug_site`."""

import os

HERE = os.path.dirname(os.path.abspath(__file__))

with open(os.path.join(HERE, "pdebug_site.py"), "rb") as source:
    # Under a name that is no file's, coverage tools leave it out of the project's figures.
    code = compile(source.read(), "<pdebug>", "exec")
exec(code, {"__name__": "pdebug_site", "__file__": source.name})  # noqa: S102
