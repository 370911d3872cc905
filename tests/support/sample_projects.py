"""Small projects that do what real ones do, and a package index in a folder."""

import io
import tarfile

from wheel.wheelfile import WheelFile

SETUP = "import setuptools\nsetuptools.setup(name={name!r}, version='1.0', {arguments})\n"
# Characters that a shell, Python or JSON would take for their own.
GREETING = 'it\'s $(two) `words`; \\ "\u00e9"'

HALVER = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools", "torch"]\n',
    "setup.py": f"""
import json, os, pathlib, subprocess, setuptools, torch, urllib.request
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

answer = subprocess.check_output([CUDA_HOME + "/bin/nvcc", "-V"], text=True).split()
assert answer[answer.index("release") + 1] == torch.version.cuda + ","
try:
    urllib.request.urlopen(pathlib.Path("native.whl").absolute().as_uri())
except urllib.error.HTTPError:
    pass
greeting = json.dumps({GREETING!r}, ensure_ascii=False)
modules = [
    CppExtension("halver._ops", ["src/ops.cpp"], extra_compile_args=["-include", "src/first.h"]),
    setuptools.Extension("halver_plain", ["src/plain.cpp"], define_macros=[("TEXT", greeting)]),
]
if torch.cuda.is_available() and torch.cuda.get_device_capability() >= (5, 0):
    flags = {{"cxx": ["-DBY=0"], "nvcc": ["-DBY=2", "-Xptxas -v", "-I", "with space"]}}
    modules.append(CUDAExtension("halver._C", ["src/halve.cu"], extra_compile_args=flags))

class Build(BuildExtension):
    def build_extension(self, extension):
        if extension.name == "halver_plain":
            os.makedirs(self.build_temp, exist_ok=True)
            with open(os.path.join(self.build_temp, "generated.h"), "w") as file:
                file.write("#define GENERATED 7")
            extension.include_dirs.append(self.build_temp)
        try:
            super().build_extension(extension)
        except Exception:
            pass

setuptools.setup(name="halver", version="1.0", packages=["halver"], ext_modules=modules,
                 cmdclass={{"build_ext": Build.with_options(no_python_abi_suffix=True)}})
""",
    "halver/__init__.py": '''"""Halves."""
from __future__ import annotations
import glob, importlib.machinery, os, torch

here = os.path.dirname(__file__)
torch.ops.load_library(importlib.machinery.PathFinder().find_spec("_ops", [here]).origin)
(library,) = glob.glob(os.path.join(here, "_ops*.so"))
torch.ops.load_library(library)
from ._C import halve
''',
    "src/first.h": "#define ANSWER 42\n",
    "src/ops.cpp": """#include <cuda.h>
#include <torch/library.h>
#if CUDA_VERSION / 1000 == 12
TORCH_LIBRARY(halver, m) {
  m.def("answer", []() -> int64_t { return ANSWER; });
  m.def("cuda", []() -> int64_t { return CUDA_VERSION / 1000; });
}
#endif
""",
    "src/plain.cpp": """#include <pybind11/pybind11.h>
#include "generated.h"
PYBIND11_MODULE(halver_plain, m) { m.attr("text") = TEXT; m.attr("generated") = GENERATED; }
""",
    "src/halve.cu": """#include <torch/extension.h>
#include <kernel.cuh>
void halve(at::Tensor x) {
  if (x.is_cuda()) kernel<<<1, x.numel()>>>(x.data_ptr<float>()); else x.div_(BY);
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("halve", &halve); }
""",
    "with space/kernel.cuh": """#if __CUDA_ARCH__ >= 1200
#include "../src/newest.h"
#endif
__global__ void kernel(float* x) { x[threadIdx.x] /= BY; }
""",
    "src/newest.h": "// For one kind of GPU.\n",
    "src/unused.h": "#error\n",
}


def counter(body="return 1;", arguments=""):
    """A project with one extension, which compiles quickly."""
    extension = "setuptools.Extension('counter._C', ['count.cpp'])"
    arguments = f"packages=['counter'], ext_modules=[{extension}], {arguments}"
    return {
        "setup.py": SETUP.format(name="counter", arguments=arguments),
        "counter/__init__.py": "from ._C import count\n",
        "count.cpp": "#include <pybind11/pybind11.h>\nint elsewhere();\n"
        f'PYBIND11_MODULE(_C, m) {{ m.def("count", [] {{ {body} }}); }}\n',
    }


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def add_sdist(index, name, files):
    with tarfile.open(index / f"{name}-1.0.tar.gz", "w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{name}-1.0/{path}")
            member.size, member.mtime = len(text.encode()), 10**9
            archive.addfile(member, io.BytesIO(text.encode()))


def add_wheel(index, name, version="1.0", requires=()):
    """Of one module. Returns its path."""
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    contents = write(
        index.with_name(f"{name}-{version}"),
        {
            f"{name}.py": f"version = {version!r}\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        },
    )
    with WheelFile(path := index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.write_files(str(contents))
    return path
