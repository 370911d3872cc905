"""Makes the wheel of a project whose setup.py declares extensions."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ds_jit
from ds_jit._errors import Error, UnavailableError
from ds_jit._install import building, fetching, gathering, installer, loaders, stand_ins
from ds_jit._install.wheels import Wheel
from ds_jit._packaged.manifest import Manifest, folder_name

# Projects document these for building their CUDA code, which they would otherwise leave out.
_FORCING_VARIABLES = {
    "FORCE_CUDA": "1",
    "APEX_CPP_EXT": "1",
    "APEX_CUDA_EXT": "1",
    "BASICSR_EXT": "True",
    "MAMBA_KEEP_CUDA_BUILD": "TRUE",
    "MMCV_WITH_OPS": "1",
}
_EVERY_GPU = "7.5;8.0;8.6;8.9;9.0;10.0;12.0"
_NATIVE_FILE = r".*\.(so(\.\d+)*|pyd|dll|dylib)"


@dataclass
class Package:
    wheel: Wheel
    extras: frozenset[str] = frozenset()
    origin: dict[str, Any] | None = None
    # For an editable project that looks for its libraries: each one's path, without a suffix.
    libraries_in_checkout: dict[str, Path] = field(default_factory=dict)


def setting_for(
    scratch: Path, config_settings: Mapping[str, list[str]], gpus: list[int]
) -> building.Setting:
    """Projects are shown the GPUs of TORCH_CUDA_ARCH_LIST, or else `gpus`, or else every kind."""
    if installer.version_of("torch") is None:
        raise UnavailableError("extensions need torch; install it first")
    home = scratch / "cuda"
    stand_ins.make_toolkit(home, ["nvcc", "cl", *stand_ins.OTHER_BUILD_TOOLS], stand_ins.OWN_CUDA)
    variables = {**_FORCING_VARIABLES, **os.environ, **stand_ins.variables_for(home)}
    if not re.search(r"\d\.\d", variables.get("TORCH_CUDA_ARCH_LIST", "")):
        here = ";".join(f"{gpu // 10}.{gpu % 10}" for gpu in sorted(set(gpus)))
        variables["TORCH_CUDA_ARCH_LIST"] = here or _EVERY_GPU
    return building.Setting("ds_jit._install.recording:prepare", variables, config_settings)


def make(request: fetching.Request, setting: building.Setting, scratch: Path) -> Package:
    if request.path and request.path.suffix == ".whl":
        origin = fetching.origin_of(request, request.path)
        return Package(Wheel(request.path, scratch), request.extras, origin)
    project = fetching.fetch(request, scratch)
    built = building.build(project, setting, scratch)
    extensions = gathering.extensions_in(project, built.record)
    wheel = Wheel(built.wheel, scratch)
    _remove_native_files(project, wheel, list(extensions))
    package = Package(wheel, request.extras, fetching.origin_of(request, project.folder))
    if not extensions:
        return package

    folder = wheel.root / folder_name(wheel.name)
    manifest = Manifest(folder, wheel.name, wheel.version, str(project.folder), extensions)
    if request.is_editable:
        loaders.add_to_editable_wheel(manifest)
        stems = {name: Path(built.record[name]["in_checkout"]) for name in extensions}
        modules = {file for stem in stems.values() for file in stem.parent.glob("*.py")}
        if any(map(loaders.calls_load_library, modules)):
            package.libraries_in_checkout = stems
    else:
        try:
            gathering.copy_sources(manifest, project)
        except ValueError as error:  # The fault is a source's, and not the command line's.
            raise Error(f"cannot build {request.text}: {error}") from None
        loaders.add_to_wheel(manifest)
    manifest.write()
    wheel.add_requirement(f"ds-jit>={ds_jit.__version__}")
    wheel.tag_for_every_machine()
    return package


def _remove_native_files(project: fetching.Project, wheel: Wheel, extensions: list[str]) -> None:
    """One that an earlier build left would hide its loader. Any other would fit only one system."""
    for file in sorted(wheel.root.rglob("*")):
        if file.is_file() and re.fullmatch(_NATIVE_FILE, file.name):
            path = file.relative_to(wheel.root)
            if ".".join([*path.parts[:-1], path.name.partition(".")[0]]) not in extensions:
                raise building.refusal(project, f"it needs the native library {path.as_posix()}")
            file.unlink()
