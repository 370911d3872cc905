"""The child process of `building`, which calls the project's build backend."""

import json
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any

import setuptools
from packaging.requirements import Requirement

from ds_jit._install import installer


class _LacksTools(BaseException):
    """It is no Exception, so that no setup.py swallows it."""


_setup = setuptools.setup


def _setup_with_its_tools(**arguments: Any) -> Any:
    """The backend's hook for listing `setup_requires` would run all of setup.py a second time."""
    listed = arguments.get("setup_requires") or ()
    lines = filter(str.strip, listed.splitlines() if isinstance(listed, str) else listed)
    needs = [need for need in map(Requirement, lines) if installer.applies(need)]
    needs = [need for need in needs if need.name.lower() != "cython"]  # Only its use is refused.
    if missing := [str(need) for need in needs if installer.version_of(need.name) is None]:
        raise _LacksTools(missing)
    return _setup(**arguments)


def main(orders: dict[str, Any]) -> None:
    result = Path(orders["result"])
    os.chdir(orders["folder"])
    setuptools.setup = _setup_with_its_tools
    os.makedirs(orders["output"], exist_ok=True)
    try:
        record = pkgutil.resolve_name(orders["prepare"])()  # torch 2.1 needs pkg_resources.
        sys.path[:1] = map(os.path.abspath, orders["backend_path"])
        hook = getattr(pkgutil.resolve_name(orders["backend"]), orders["hook"])
        wheel = hook(orders["output"], orders["config_settings"] or None)
    except _LacksTools as lack:
        result.write_text(json.dumps({"setup_requires": lack.args[0]}))
        raise
    except ModuleNotFoundError as error:
        result.write_text(json.dumps({"missing_module": (error.name or "").partition(".")[0]}))
        raise
    result.write_text(json.dumps({"wheel": wheel, "record": record}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
