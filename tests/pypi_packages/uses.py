"""Uses a package that `ds-jit install` installed, and compares it with a reference.

Its arguments are a function below and a device. Where a package has only GPU kernels, the CPU shows
that its extension loads.
"""

import sys

import torch
from torch.nn import functional
from torch.testing import assert_close


def assert_same_with_gradients(ours, reference, inputs, tolerance):
    results = []
    for function in ours, reference:
        leaves = [each.detach().requires_grad_() for each in inputs]
        output = function(*leaves)
        weights = torch.linspace(-1, 1, output.numel()).view(output.shape).to(output)
        results.append([output, *torch.autograd.grad(output, leaves, weights)])
    assert_close(*results, rtol=tolerance, atol=tolerance)


def result_and_kernels_of(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        result = call()
    return result, " ".join(event.name for event in profile.events())


def torch_scatter(device):
    from torch_scatter import scatter, segment_coo, segment_csr

    values = torch.randn(60, 5, device=device)
    index = torch.arange(60, device=device) // 6
    pointers = torch.arange(0, 61, 6, device=device)
    references = {"sum": torch.sum, "mean": torch.mean, "min": torch.amin, "max": torch.amax}
    for name, reduce in references.items():
        for ours in (
            lambda x, name=name: scatter(x, index, dim=0, reduce=name),
            lambda x, name=name: segment_coo(x, index, reduce=name),
            lambda x, name=name: segment_csr(x, pointers, reduce=name),
        ):
            assert_same_with_gradients(
                ours, lambda x, reduce=reduce: reduce(x.view(10, 6, 5), 1), [values], 1e-5
            )


def mmcv(device):
    from mmcv import ops

    boxes = torch.tensor([[0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30.0]], device=device)
    scores = torch.tensor([0.5, 0.9, 0.7], device=device)
    assert ops.nms(boxes, scores, 0.5)[1].tolist() == [1, 2]

    image, weight = torch.randn(2, 4, 8, 8, device=device), torch.randn(6, 4, 3, 3, device=device)
    torch.backends.cudnn.allow_tf32 = False
    no_offsets = torch.zeros(2, 18, 6, 6, device=device)
    assert_same_with_gradients(
        lambda x, w: ops.deform_conv2d(x, no_offsets, w), functional.conv2d, [image, weight], 1e-3
    )
    whole = torch.tensor([[0, 0, 0, 8, 8.0]], device=device)
    assert_same_with_gradients(
        lambda x: ops.roi_align(x, whole, 4, 1.0, 2),
        lambda x: functional.avg_pool2d(x[:1], 2),
        [image],
        1e-5,
    )


def causal_conv1d(device):
    from causal_conv1d import causal_conv1d_fn, causal_conv1d_interface

    assert callable(sys.modules["causal_conv1d_cuda"].causal_conv1d_fwd)
    if device == "cuda":
        torch.backends.cudnn.allow_tf32 = False
        inputs = [torch.randn(*shape, device=device) for shape in ((2, 64, 128), (64, 4), (64,))]
        reference = causal_conv1d_interface.causal_conv1d_ref
        assert_same_with_gradients(causal_conv1d_fn, reference, inputs, 1e-3)


def mamba_ssm(device):
    import selective_scan_cuda

    assert callable(selective_scan_cuda.fwd)
    if device == "cuda":
        from mamba_ssm.ops.selective_scan_interface import selective_scan_fn, selective_scan_ref

        u, b, c = (torch.randn(2, rows, 64, device=device) for rows in (4, 8, 8))
        inputs = [u, torch.rand_like(u) / 2, -torch.rand(4, 8, device=device), b, c]
        assert_same_with_gradients(selective_scan_fn, selective_scan_ref, inputs, 1e-2)

        from transformers import MambaConfig, MambaModel

        model = MambaModel(MambaConfig(vocab_size=99, hidden_size=64, num_hidden_layers=2)).cuda()
        tokens = torch.randint(99, (2, 40), device=device)
        whole, kernels = result_and_kernels_of(lambda: model.eval()(tokens).last_hidden_state)
        assert "selective_scan_fwd" in kernels
        assert_close(whole[:, :25], model(tokens[:, :25]).last_hidden_state, rtol=1e-3, atol=1e-3)


def sam2(device):
    from sam2 import _C

    assert callable(_C.get_connected_componnets)
    if device == "cuda":
        mask = torch.zeros(1, 1, 8, 8, dtype=torch.uint8, device=device)
        mask[..., :2, :2] = mask[..., 5:, 5:] = 1
        areas = _C.get_connected_componnets(mask)[1]
        assert areas.unique().tolist() == [0, 4, 9]


def gsplat(device):
    from gsplat import csrc, quat_scale_to_covar_preci
    from gsplat.cuda import _backend, _torch_impl

    assert _backend._C is csrc
    if device == "cuda":
        inputs = [torch.randn(100, 4, device=device), torch.rand(100, 3, device=device) + 0.5]
        assert_same_with_gradients(
            lambda *x: quat_scale_to_covar_preci(*x)[0],
            lambda *x: _torch_impl._quat_scale_to_covar_preci(*x)[0],
            inputs,
            1e-2,
        )


def flash_attn(device):
    from flash_attn import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache

    def reference(*inputs):
        heads_first = [each.transpose(1, 2) for each in inputs]
        return functional.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(1, 2)

    def variable_length(*inputs):
        ends = torch.tensor([0, 128, 256], dtype=torch.int32, device=device)
        rows = [each.flatten(0, 1) for each in inputs]
        return flash_attn_varlen_func(*rows, ends, ends, 128, 128, causal=True).view(q.shape)

    q, k, v = torch.randn(3, 2, 128, 4, 64, dtype=torch.half, device=device)
    for ours in (lambda *x: flash_attn_func(*x, causal=True)), variable_length:
        assert_same_with_gradients(ours, reference, [q, k, v], 2e-2)
    last = flash_attn_with_kvcache(q[:, -1:], k, v)
    assert_close(last, reference(q, k, v)[:, -1:], rtol=1e-2, atol=1e-2)

    from transformers import LlamaConfig, LlamaModel

    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}
    model = LlamaModel(LlamaConfig(vocab_size=99, num_hidden_layers=2, **sizes)).cuda().half()
    tokens = torch.randint(99, (2, 40), device=device)
    expected = model(tokens).last_hidden_state
    model.set_attn_implementation("flash_attention_2")
    found, kernels = result_and_kernels_of(lambda: model(tokens).last_hidden_state)
    assert " flash::flash_fwd" in kernels
    assert_close(found, expected, rtol=2e-2, atol=2e-2)


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]](sys.argv[2])
