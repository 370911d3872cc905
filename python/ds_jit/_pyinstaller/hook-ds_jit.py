"""PyInstaller runs this file for an app that imports ds_jit, and reads its variables."""

import os

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

from ds_jit._pyinstaller import cuda_files, nvrtc_binaries, own_binaries

# The C++ and the hook import modules by name, which PyInstaller cannot see.
hiddenimports = ["numbers", *collect_submodules("ds_jit", lambda name: "_pyinstaller" not in name)]
if os.name == "nt":
    hiddenimports.append("ziglang")  # Its location leads to zig.exe.

# These are large, so they are frozen only if the app imports them too. tqdm, which only the
# command line uses, would bring matplotlib.
excludedimports = ["torch", "triton", "transformers", "deepspeed", "mpi4py", "setuptools", "tqdm"]
excludedimports += ["distlib", "distutils", "wheel"]

binaries = own_binaries() + nvrtc_binaries()
datas = copy_metadata("ds-jit")  # It holds the licences of the code in those binaries.
datas += collect_data_files("ds_jit", subdir="_library")  # Extensions are built against it.
datas += cuda_files()
datas += collect_data_files("ds_jit", subdir="deepspeed/ops/include")
