"""Other projects' extensions: what each gives to `load`, and some calls of its functions.

As a program, it saves the results of one project's calls, built by ds_jit or by torch.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

import torch

import packages

ROOT = packages.FOLDER / "projects"
QUANTO = ROOT / "optimum/quanto/library/extensions"
DEEPSPEED = Path(find_spec("deepspeed").origin).parent / "ops/csrc"
HALF = ["-U__CUDA_NO_HALF_OPERATORS__", "-U__CUDA_NO_HALF_CONVERSIONS__"]
RWKV = ["-res-usage", "--use_fast_math", "-O3", "-Xptxas -O3", "--extra-device-vectorization"]


def sources_in(folder):
    return sorted(str(path) for path in folder.rglob("*") if path.suffix in (".cpp", ".cu"))


def rwkv(*names, flags=()):
    return {
        "sources": [str(ROOT / "rwkv/cuda" / name) for name in names],
        "extra_cuda_cflags": [*RWKV, *flags],
        "is_python_module": False,
    }


ARGUMENTS = {
    "bigvgan": {
        "sources": sources_in(ROOT / "bigvgan"),
        "extra_cuda_cflags": ["-O3", "--use_fast_math", *HALF, "--expt-extended-lambda"],
    },
    **{
        name: {"sources": sources_in(ROOT / "basicsr/ops" / name)}
        for name in ("fused_act", "upfirdn2d", "dcn")
    },
    "wkv_cuda": rwkv("wrapper.cpp", "operators.cu", "gemm_fp16_cublas.cpp"),
    **{f"rwkv{n}": rwkv(f"rwkv{n}_op.cpp", f"rwkv{n}.cu", flags=["-D_N_=64"]) for n in (5, 6, 7)},
    "quanto_cpp": {"sources": sources_in(QUANTO / "cpp"), "extra_cflags": ["-O3"]},
    "quanto_cuda": {
        "sources": sources_in(QUANTO / "cuda"),
        "extra_cuda_cflags": [
            "--expt-extended-lambda",
            "--use_fast_math",
            "-DQUANTO_CUDA_ARCH=800",
        ],
    },
    "fused_glu": {
        "sources": [str(DEEPSPEED / "module_inject/fused_glu.cu")],
        "extra_include_paths": [str(DEEPSPEED / "includes")],
        "extra_cuda_cflags": ["-O3", "--use_fast_math", *HALF, "-U__CUDA_NO_HALF2_OPERATORS__"],
    },
}


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to("cuda", dtype)


def call_bigvgan(m):
    return [
        m.forward(*(normal(*shape, dtype=dtype) for shape in [(2, 3, 500), [12], [12], [3], [3]]))
        for dtype in (torch.float32, torch.float16, torch.bfloat16)
    ]


def call_fused_act(m):
    return [m.fused_bias_act(normal(2, 3, 5, 5), normal(3), normal(0), 3, 0, 0.2, 2**0.5)]


def call_upfirdn2d(m):
    x, taps = normal(6, 9, 9, 1), normal(4, 4)
    return [m.upfirdn2d(x, taps, up, up, down, down, 2, 1, 2, 1) for up, down in [(2, 1), (1, 3)]]


def call_dcn(m):
    x, weight, bias, y = normal(2, 4, 8, 8), normal(6, 4, 3, 3), normal(6), normal(2, 6, 8, 8)
    offset, mask = normal(2, 18, 8, 8), normal(2, 9, 8, 8)
    shape = (3, 3, 1, 1, 1, 1, 1, 1, 1, 1, True)
    m.modulated_deform_conv_forward(x, weight, bias, normal(0), offset, mask, y, normal(0), *shape)
    return [y]


def call_wkv_cuda(_):
    w, u, k, v, y, *state = normal(64), normal(64), *normal(3, 5, 64), *normal(3, 64).abs()
    torch.ops.rwkv.wkv_forward(1, 5, 64, -w.exp(), u, k, v, y, *state)
    a, b, c = normal(3, 32, 32, dtype=torch.float16)
    torch.ops.rwkv.gemm_fp16_cublas(a, b, c)
    return [y, *state, c]


def call_rwkv5(_):
    state, (r, k, v, y), (w, u) = normal(2, 64, 64), normal(4, 1, 5, 128), normal(2, 128)
    torch.ops.rwkv5.forward_fp32(1, 5, 128, 2, state, r, k, v, w.sigmoid(), u, y)
    return [y, state]


def call_quanto_cpp(m, device="cpu"):
    packed = torch.arange(256, dtype=torch.uint8, device=device).view(8, 32)
    return [m.unpack(packed, bits) for bits in (2, 4)]


def call_quanto_cuda(m):
    return call_quanto_cpp(m, "cuda")


if __name__ == "__main__":
    name, builder, output = sys.argv[1:]
    if builder == "ds_jit":
        import ds_jit
    from torch.utils.cpp_extension import load

    module = load(name, **ARGUMENTS[name])
    torch.manual_seed(0)
    torch.save(globals()[f"call_{name}"](module), output)
    assert builder == "torch" or ds_jit.stats()["kernels"]
