"""Other projects' extensions: what each gives to `load`, and some calls of its functions.

As a program, it saves the results of one project's calls, built by ds_jit or by torch.
"""

import sys

import torch

import packages

ROOT = packages.FOLDER / "projects"
QUANTO = ROOT / "optimum/quanto/library/extensions"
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
}

DEEPSPEEDS = {
    "fused_glu": "FusedGLUBuilder",
    "inference_core_ops": "InferenceCoreBuilder",
    "ragged_ops": "RaggedUtilsBuilder",
    "transformer": "TransformerBuilder",
}


def load(name):
    if name in DEEPSPEEDS:
        from deepspeed.ops import op_builder

        return getattr(op_builder, DEEPSPEEDS[name])().load()
    from torch.utils import cpp_extension

    return cpp_extension.load(name, **ARGUMENTS[name])


def random_bits(*shape, dtype):
    return torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max, shape, dtype=dtype).cuda()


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
    offset, mask, grad_y = normal(2, 18, 8, 8), normal(2, 9, 8, 8), normal(2, 6, 8, 8)
    shape = (3, 3, 1, 1, 1, 1, 1, 1, 1, 1)
    inputs = (x, weight, bias, normal(0), offset, mask)
    grads = [torch.zeros_like(each) for each in (x, weight, bias, offset, mask)]
    m.modulated_deform_conv_forward(*inputs, y, normal(0), *shape, True)
    m.modulated_deform_conv_backward(*inputs, normal(0), *grads, grad_y, *shape, True)
    x, offset, grad_y = x[:1], offset[:1], grad_y[:1]  # The source's views fail on a larger batch.
    plain = [torch.zeros_like(each) for each in (grad_y, x, offset, weight)]
    m.deform_conv_forward(x, weight, offset, plain[0], normal(0), normal(0), *shape, 1)
    m.deform_conv_backward_input(x, offset, grad_y, *plain[1:3], weight, normal(0), *shape, 1)
    m.deform_conv_backward_parameters(
        x, offset, grad_y, plain[3], normal(0), normal(0), *shape, 1, 1
    )
    return [y, *grads, *plain]


def call_wkv_cuda(_):
    w, u, k, v, y, *state = normal(64), normal(64), *normal(3, 5, 64), *normal(3, 64).abs()
    torch.ops.rwkv.wkv_forward(1, 5, 64, -w.exp(), u, k, v, y, *state)
    a, b, c = normal(3, 32, 32, dtype=torch.float16)
    torch.ops.rwkv.gemm_fp16_cublas(a, b, c)
    x, product = normal(2, 5, 64)
    torch.ops.rwkv.mm8_seq(5, 64, 64, x, random_bits(64, 64, dtype=torch.uint8), *x[:4], product)
    return [y, *state, c, product]


def call_rwkv5(_):
    state, (r, k, v, y), (w, u) = normal(2, 64, 64), normal(4, 1, 5, 128), normal(2, 128)
    torch.ops.rwkv5.forward_fp32(1, 5, 128, 2, state, r, k, v, w.sigmoid(), u, y)
    return [y, state]


def call_rwkv6(_):
    state, w = normal(2, 64, 64), normal(5, 128).sigmoid()
    r, k, v, u, y = normal(5, 5, 128, dtype=torch.bfloat16)
    torch.ops.rwkv6.forward_bf16(1, 5, 128, 2, state, r, k, v, w, u, y)
    return [y, state]


def call_rwkv7(_):
    state, (*inputs, y) = normal(2, 64, 64), normal(7, 5, 128, dtype=torch.float16) / 8
    torch.ops.wkv7s.forward_fp16(1, 5, 128, 2, state, *inputs, y)
    return [y, state]


def call_quanto_cpp(m, device="cpu"):
    packed = torch.arange(256, dtype=torch.uint8, device=device).view(8, 32)
    return [m.unpack(packed, bits) for bits in (2, 4)]


def call_quanto_cuda(m):
    """Any bits are a packed weight, of 256 outputs and 512 inputs.

    AWQ's gemv is left out: it writes to shared memory that its launch does not ask for.
    """
    x, (scale, shift) = normal(32, 512, dtype=torch.half), normal(2, 8, 256, dtype=torch.half) / 64
    awq = random_bits(64, 512, dtype=torch.int16)
    locks, product = torch.zeros(64, dtype=torch.int, device="cuda"), x.new_empty(32, 256)
    int4 = random_bits(32, 512, dtype=torch.int)
    m.marlin_gemm_f16i4(x, int4, product, scale[:4], shift[:4], locks, -1, -1, -1, 16)
    no_permutation = torch.empty(0, dtype=torch.int, device="cuda")
    fp8 = m.gptq_marlin_repack(random_bits(128, 256, dtype=torch.int), no_permutation, 512, 256, 8)
    return [
        *call_quanto_cpp(m, "cuda"),
        m.awq_v2_gemm_f16i4(x, awq, scale, shift),
        product,
        fp8,
        m.fp8_marlin_gemm(x, fp8, scale[:1], locks, 8, 32, 256, 512),
    ]


def call_fused_glu(m):
    def bf16(*shape):
        return normal(*shape, dtype=torch.bfloat16)

    x, weights = bf16(8, 256), list(bf16(4, 128, 256) / 16)
    (q, k, v, attended, recurrent), gated = bf16(5, 2, 4, 64), torch.empty_like(x)
    position, state = torch.tensor([40], device="cuda"), normal(2, 4, 64, 64)
    m.decode_attn(q, *bf16(2, 2, 2, 48, 64), position, attended, 4, 2, 64, 48)
    m.gdn_recurrent_step(q, k, v, *-bf16(2, 2, 4).abs(), state, recurrent)
    m.gated_norm(x, bf16(8, 256), bf16(256), gated, 1e-6)
    return [
        *(
            m.grouped_linear(rows, weights[:count], glu_epilogue=count == 2)
            for rows in (x[0], x)
            for count in (2, 3, 4)
        ),
        m.fused_add_norm(x, bf16(8, 256), bf16(256), 1e-6),
        m.gdn_gates(bf16(8, 4), bf16(8, 4), normal(4), normal(4)),
        m.silu_mul(x, 128),
        [attended, recurrent, state, gated],
    ]


def call_inference_core_ops(m):
    results = []
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        (x, residual), (gain, shift) = normal(2, 8, 512, dtype=dtype), normal(2, 512, dtype=dtype)
        normed, (gated, product) = normal(7, 8, 512, dtype=dtype), normal(2, 8, 256, dtype=dtype)
        m.layer_norm(normed[0], x, gain, shift, 1e-5)
        m.post_layer_norm(normed[1], x, residual, gain, shift, 1e-5)
        m.pre_layer_norm(*normed[2:4], x, residual, gain, shift, 1e-5)
        m.rms_norm(normed[4], x, gain, 1e-5)
        m.rms_pre_norm(*normed[5:], x, residual, gain, 1e-5)
        m.gated_activation(gated, x, shift, 3)
        # Whole numbers, because DeepSpeed's build multiplies float32 as TF32.
        m.blas_linear(product, x.round(), normal(256, 512, dtype=dtype).round())
        squares = normal(3, 2, 2, 16, 16, dtype=dtype).round()
        m.blas_4d_matmul(*squares)
        if dtype != torch.float32:
            m.bias_activation(x, shift, 0)
        results += [normed, gated, product, squares, x]
    packed = [each.cuda() for each in m.preprocess_weight(torch.randint(-7, 8, (256, 512)).half())]
    is_ampere = torch.cuda.get_device_capability()[0] == 8  # Elsewhere nvcc's FP6 kernel asserts.
    for splits in (1, 2) if is_ampere else ():
        x, y, scales = (normal(*shape, dtype=torch.half) for shape in [(8, 512), (8, 256), [256]])
        m.cuda_wf6af16_linear(y, x, *packed, scales, normal(splits, 256, 8), 256, 8, 512, splits)
        results.append(y)
    return [*results, *packed]


def call_ragged_ops(m):
    buffer = normal(100)
    views = [
        m.allocate_view_on(normal(6, 4).t(), buffer, 64),
        m.allocate_view_like((4, 3), (6, 1), buffer, buffer, 64),
        m.allocate_fast_host_buffer(buffer).copy_(buffer),
    ]
    return [(each.clone(), each.stride(), each.is_pinned()) for each in views]


def call_transformer(m):
    """With dropout, whose masks depend only on the seed and on the calls before."""
    results, norm, square, wide = [], [(256,), (256,)], [(256, 256), (256,)], [(512, 256), (512,)]
    shapes = [(768, 256), (768,), *square, *norm, *wide, (256, 512), (256,), *norm]
    for suffix, dtype in (("fp32", torch.float32), ("fp16", torch.float16)):
        create, forward, backward = (
            getattr(m, f"{each}_{suffix}")
            for each in ("create_transformer_layer", "forward", "backward")
        )
        parameters = [normal(*shape, dtype=dtype) / 16 ** (len(shape) - 1) for shape in shapes]
        (x, grad_y), mask = normal(2, 2, 32, 256, dtype=dtype), normal(2, 1, 1, 32, dtype=dtype)
        create(0, 2, 256, 4, 512, 0.1, 0.1, 1e-12, 7, True, *[False] * 5)
        saved = forward(0, x, mask, *parameters, True, True, False, False, False)
        results += [saved[0], *backward(0, grad_y, *saved, x, mask, *parameters)]
    return [each.detach() for each in results]


if __name__ == "__main__":
    name, builder, output = sys.argv[1:]
    if builder == "ds_jit":
        import ds_jit
    module = load(name)
    torch.manual_seed(0)
    torch.save(globals()[f"call_{name}"](module), output)
    assert builder == "torch" or ds_jit.stats()["kernels"]
