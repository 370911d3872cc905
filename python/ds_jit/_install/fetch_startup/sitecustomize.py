"""Runs in the installer's processes. When one starts to build a project, this keeps a copy instead.

Neither pip nor uv has a command that only fetches a project's source.
"""

import json
import os
import shutil
from pathlib import Path

start, depth, destination = json.loads(os.environ["_DS_JIT_FETCH"])
here = Path.cwd()
if not here.samefile(start) and any(map(os.path.isfile, ("setup.py", "pyproject.toml"))):
    if not os.path.exists(destination):
        shutil.copytree([here, *here.parents][depth], f"{destination}.part", symlinks=True)
        os.rename(f"{destination}.part", destination)
    os._exit(1)
