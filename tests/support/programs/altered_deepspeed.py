"""Imports DeepSpeed once for each name that the hook needs, with that name changed in its source.

Each import happens in a forked child, so that DeepSpeed's dependencies are imported only once.
It prints the findings as JSON.
"""

import importlib
import json
import os
import re
import sys
import tempfile
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path

import pydantic.main  # noqa: F401
import torch._dynamo
import torch.utils.cpp_extension  # noqa: F401

from ds_jit._hook.import_watcher import watch_imports
from ds_jit.deepspeed import guarded, patches
from ds_jit.deepspeed.commands import fit_probe

# torch and Python call these, so renaming them everywhere would break DeepSpeed without the hook.
CALLED_FROM_OUTSIDE = ("__init__", "forward")


def rename_on_import(module, dotted_name):
    name = dotted_name.rpartition(".")[2]
    get_code = SourceFileLoader.get_code

    def get_renamed_code(loader, fullname):
        if fullname.partition(".")[0] == "deepspeed":
            source = Path(loader.path).read_text()
            if name in CALLED_FROM_OUTSIDE:
                pattern = rf"(?<=def ){name}\b" if fullname == module else None
            else:
                pattern = rf"\b{name}\b" if name in source else None
            if pattern:
                return compile(re.sub(pattern, f"{name}_renamed", source), loader.path, "exec")
        return get_code(loader, fullname)

    SourceFileLoader.get_code = get_renamed_code


def try_case(module, name):
    if name:
        rename_on_import(module, name)
    found = fit_probe.try_patches()
    if module:
        importlib.import_module(module)  # The probe would hide an error here.
    builder = sys.modules["deepspeed.ops.op_builder"].CPUAdamBuilder()
    features = {patch.guards for patch in patches.PATCHES if patch.guards}
    found["refused"] = sorted(filter(guarded.why_unsafe, features))
    return {**found, "serves_ops": hasattr(getattr(builder, "load", None), "_ds_jit_hook")}


def in_child(module, name):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        if os.fork() == 0:
            os.dup2(errors.fileno(), 2)
            try:
                json.dump(try_case(module, name), output)
            except BaseException:
                json.dump({"reason": traceback.format_exc()}, output)
            output.flush()
            os._exit(0)
        os.wait()
        output.seek(0)
        errors.seek(0)
        return {**json.load(output), "stderr": errors.read()}


if __name__ == "__main__":
    # The Windows patch that needs a name works on Linux too.

    watch_imports([patch for patch in patches.ONLY_ON_WINDOWS if patch.needs])
    print(
        json.dumps(
            {f"{module}:{name}": in_child(module, name) for module, name in json.loads(sys.argv[1])}
        )
    )
