"""Programs that stand in for build tools. They answer questions about themselves, and no more."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ds_jit._hook.toolchain import STAND_IN_MARK

# In a project's build, this names a file that gets the reason for each refusal.
REFUSALS_VARIABLE = "_DS_JIT_REFUSALS"
OTHER_BUILD_TOOLS = {"cmake": "CMake", "meson": "Meson", "cargo": "Rust", "bazel": "Bazel"}
OWN_CUDA = "12.9"  # The release whose headers extensions get.
_ARCHITECTURES = (70, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121)


def make_toolkit(home: Path, programs: Sequence[str], release: str) -> None:
    from distlib.scripts import ScriptMaker  # On Windows, it writes real executables.

    for folder in "bin", "include", "lib64":
        (home / folder).mkdir(parents=True)
    (home / "bin" / STAND_IN_MARK).touch()
    (home / "version.json").write_text(json.dumps({"cuda": {"version": f"{release}.0"}}))
    maker = ScriptMaker(None, str(home / "bin"))
    maker.variants = {""}
    maker.make_multiple([f"{program} = {__name__}:main" for program in programs])


def variables_for(home: Path, *, has_nvcc: bool = True) -> dict[str, str]:
    path = os.pathsep.join(filter(None, [str(home / "bin"), os.environ.get("PATH")]))
    return {"PATH": path} | ({"CUDA_HOME": str(home), "CUDA_PATH": str(home)} if has_nvcc else {})


def main() -> int:
    program, arguments = Path(sys.argv[0]).resolve(), sys.argv[1:]
    if (answer := _answer(program, arguments)) is not None:
        print(answer)
        return 0
    if tool := OTHER_BUILD_TOOLS.get(program.stem):
        reason = f"it needs {tool}"
    else:
        reason = f"it runs {program.stem} itself"
    if refusals := os.environ.get(REFUSALS_VARIABLE):
        with open(refusals, "a", encoding="utf-8") as file:
            print(reason, file=file)
    print(
        f"{program.stem}: this is ds_jit's stand-in, which builds nothing; install the real one, "
        "or build through torch.utils.cpp_extension",
        file=sys.stderr,
    )
    return 1


def _answer(program: Path, arguments: list[str]) -> str | None:
    if program.stem == "cl" and arguments in ([], ["/?"], ["/help"]):
        return "ds_jit's stand-in for the C/C++ Optimizing Compiler Version 19.40.0 for x64"
    if program.stem != "nvcc":  # A project that then uses the tool gets a refusal, with its name.
        return f"{program.stem} version 3.99.0" if arguments == ["--version"] else None
    version = json.loads((program.parents[1] / "version.json").read_text())["cuda"]["version"]
    release = version.rpartition(".")[0]
    match arguments:
        case [] | ["-V" | "--version" | "-h" | "--help"]:
            # Some projects count lines, so there are as many as nvcc has.
            return (
                "nvcc: ds_jit's stand-in for the Cuda compiler driver\n"
                "It compiles nothing.\n"
                "Built by ds_jit\n"
                f"Cuda compilation tools, release {release}, V{version}\n"
                f"Build cuda_{release}.r{release}/compiler.0_0"
            )
        case ["--list-gpu-arch" | "-arch-ls"]:
            return "\n".join(f"compute_{number}" for number in _ARCHITECTURES)
        case ["--list-gpu-code" | "-code-ls"]:
            return "\n".join(f"sm_{number}" for number in _ARCHITECTURES)
    return None
