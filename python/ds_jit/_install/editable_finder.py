# `ds-jit install --editable` copies this into a module that every process imports first.
import os
import sys


class ExtensionFinder:
    def __init__(self, folder: str, names: list[str]) -> None:
        self.folder = os.path.join(os.path.dirname(__file__), folder)
        self.names = names
        self.packages = {name.partition(".")[0] for name in names}

    def find_spec(self, name: str, *_: object) -> object:
        if name in self.names:
            from importlib import util

            return util.spec_from_file_location(name, os.path.join(self.folder, f"{name}.py"))
        if name in self.packages:
            self.packages.discard(name)
            __import__("ds_jit._packaged")._packaged.serve_load_library()
        return None


def install(folder: str, names: list[str]) -> None:
    sys.meta_path.insert(0, ExtensionFinder(folder, names))  # type: ignore[arg-type]
