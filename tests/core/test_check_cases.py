"""The cases behind `ds-jit check` cannot pass vacuously. None of these tests needs a GPU."""

import ast
from pathlib import Path

import pytest
import torch

import ds_jit
from ds_jit import _check, _core, _machine
from ds_jit._check import runner
from ds_jit._check.case import Case
from ds_jit._check.cases import CASES
from ds_jit._check.comparison import assert_updated

GPU_ONLY = [op for op in _core.op_names() if _core.op_kernels(op, "cuda")]
GPU_ONLY = [op for op in GPU_ONLY if not _core.op_kernels(op, "cpu")]


def zeros(*shape):
    return torch.zeros(shape)


def idle_dequantize(data, parameters, groups, bits, kind):
    return zeros(groups, data.shape[1] * 8 // bits)


def idle_decode(stack, embeddings, rotary, mask, *_):
    (batch, tokens), layers = mask.shape, len(stack.layers)
    memory = embeddings.new_zeros(2 * layers, batch, stack.kv_heads, tokens, stack.head_size)
    return torch.zeros_like(embeddings), [embeddings] * layers, memory, tokens, []


# What the functions that make new tensors would return if their kernels did nothing.
IDLE_RESULTS = {
    "transformer_inference": {
        "gated_activation": lambda x, *_: torch.zeros_like(x.chunk(2, -1)[0]),
        "layer_norm": lambda x, *_: torch.zeros_like(x),
        "vector_matmul_fp32": lambda x, weight, *_: x.new_zeros(*x.shape[:-1], len(weight)),
        "apply_rotary_pos_emb": lambda query, key, *_: [query, key],
        "softmax_context_fp32": lambda qkv, *_: torch.zeros_like(qkv).chunk(3, -1),
        "pad_transform_fp16": lambda x, _, __, heads, ___: (
            [torch.zeros_like(x).unflatten(-1, (heads, -1)).transpose(1, 2)] * 3
        ),
        **{
            f"dequantize_{suffix}": lambda codes, *_: zeros(*codes.shape)
            for suffix in ("fp32", "fp16", "bf16")
        },
    },
    "generation": {
        "_rotary_table": lambda positions, rates, _: zeros(*positions.shape, 2 * len(rates)),
        "_decode": idle_decode,
    },
    "spatial_inference": {"nhwc_bias_add_bias_add": lambda x, *_: torch.zeros_like(x)},
    "quantizer": {
        "quantize": lambda x, groups, bits, _: (
            zeros(groups, x.shape[1] * bits // 8).char(),
            zeros(groups, 2),
        ),
        "dequantize": idle_dequantize,
        "dequantize_fp32": idle_dequantize,
        "dequantize_int8_to_half_experimental": lambda codes, *_: zeros(*codes.shape).half(),
        "quantized_reduction": lambda codes, *_: (zeros(len(codes) // 2).char(), zeros(1, 1)),
    },
    "ragged_device_ops": {"build_atoms": lambda *_: 0},
    "random_ltd": {
        "token_gather": lambda x, indices, _: torch.zeros_like(x[:, indices[0]]),
        "mask_gather_bert": lambda masks, kept: masks.new_zeros(1, 1, 1, *[kept.numel()] * 2),
        "mask_gather_gpt": lambda masks, kept: torch.zeros_like(masks[..., :kept, :kept]),
    },
    "utils": {"cast_to_byte_tensor": lambda x: torch.zeros_like(x).view(torch.uint8)},
}


class IdleHandle:
    def sync_pwrite(self, tensor, path):
        path.write_bytes(bytes(tensor.nbytes))

    def new_cpu_locked_tensor(self, count, example):
        return example.new_zeros(count)

    def __getattr__(self, name):
        return lambda *arguments: False


class IdleOp:
    """It has one op's functions, and records their calls. Its kernels do nothing."""

    def __init__(self, name):
        self.real, self.results, self.calls = ds_jit.load(name), IDLE_RESULTS.get(name, {}), []

    def __getattr__(self, name):
        real = getattr(self.real, name)
        if not callable(real):
            return real

        def call(*arguments, **options):
            self.calls.append((real, arguments))
            if isinstance(real, type):
                return IdleHandle()
            if name in self.results:
                return self.results[name](*arguments)
            return arguments[0] if arguments else None  # It works in place.

        return call


def every_case(ops):
    return [
        pytest.param(op, case, id=f"{op}: {case.name}") for op in ops for case in CASES[op]("cpu")
    ]


def test_every_op_has_cases_on_each_of_its_devices():
    assert sorted(CASES) == _core.op_names()
    for op, cases in CASES.items():
        assert all(cases(device) for device in _machine.backends_of(op)), op


@pytest.mark.parametrize(("op", "case"), every_case(CASES))
def test_a_case_calls_its_own_op_and_fails_if_that_does_nothing(op, case):
    idle = IdleOp(op)
    # The values must be at fault. A wrong shape would say nothing about the tolerance.
    with pytest.raises(AssertionError, match=r"Mismatched elements|not counted|not hold|pinned"):
        case.run(idle)
    assert idle.calls


@pytest.mark.parametrize(("op", "case"), every_case(GPU_ONLY))
def test_a_gpu_op_takes_a_case_s_arguments_and_refuses_only_their_device(op, case):
    with pytest.raises(ValueError, match="this op runs on a GPU"):
        case.run(ds_jit.load(op))


def test_no_case_relies_on_a_statement_that_python_can_remove():
    files = list(Path(_check.__file__).parent.rglob("*.py"))
    assert len(files) > 5
    for path in files:
        assert not any(isinstance(n, ast.Assert) for n in ast.walk(ast.parse(path.read_text()))), (
            path
        )


def test_a_change_within_the_tolerance_proves_nothing():
    x = torch.ones(3).bfloat16()
    with pytest.raises(AssertionError, match="within the tolerance"):
        assert_updated(x, x, x.double() + 1e-3)


@pytest.fixture
def judge(monkeypatch):
    """Judges an op on an sm_75 GPU. A case is the variants that it launches, and its error."""

    def judge(variants, *cases):
        counts = dict.fromkeys(variants, 5)  # Launches from before a case must not count.

        def case_for(launched, error, least_architecture=0):
            def run(op):
                assert op is ds_jit.load("utils")
                counts.update({name: counts[name] + 1 for name in launched})
                if error is not None:
                    raise RuntimeError(error)

            return Case("case", run, least_architecture)

        kernels = [(name, [], least) for name, least in variants.items()]
        monkeypatch.setattr(_core, "op_kernels", lambda *_: kernels)
        monkeypatch.setattr(_core, "op_launch_counts", lambda *_: list(counts.values()))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 5))
        return runner.judge("utils", "cuda", [case_for(*case) for case in cases])

    return judge


def test_a_variant_is_judged_by_the_cases_that_launched_it(judge):
    variants = {"a": 75, "b": 0, "c": 0, "d": 80}
    assert judge(variants, ("ab", None), ("b", "wrong"), ("", "too old", 80)) == [
        ("a", "passed", None),
        ("b", "failed", "case: wrong"),
        ("c", "failed", "no case launched it"),
        ("d", "skipped", "it needs compute capability 8.0"),
    ]


def test_a_case_that_fails_without_a_launch_fails_the_op(judge):
    assert judge({"a": 0}, ("a", None), ("", "")) == [
        ("a", "passed", None),
        ("", "failed", "case: RuntimeError"),
    ]
    assert judge({"a": 0}, ("", "no NVRTC")) == [
        ("a", "failed", "no case launched it; case: no NVRTC")
    ]


def test_an_op_without_kernels_needs_a_passing_case(judge):
    assert judge({}, ("", None)) == [("", "passed", None)]
    assert judge({}, ("", None), ("", "wrong")) == [("", "failed", "case: wrong")]
    assert judge({}) == [("", "failed", "no case ran")]
