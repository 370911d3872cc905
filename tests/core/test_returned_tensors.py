"""What ops return are ordinary torch tensors, whose memory torch's allocator knows."""

import pytest
import torch

import ds_jit
from support import python


@pytest.mark.parametrize("old_torch", [None, "1"])
def test_a_result_s_storage_can_be_freed_and_regrown(device, old_torch):
    script = f"""
        import ds_jit, torch
        p, m, v, g = torch.rand(4, 9, device="{device}")
        torch.empty = None  # DeepSpeed's zero.Init replaces it with one that changes the dtype.
        op = ds_jit.load("fused_lamb")
        ratio = op.lamb(p, None, m, v, g, 1, 0.9, 0.9, 9, 0, 1, 1, 1, 1, 1, 0)
        assert ratio.dtype == torch.float32 and ratio > 0
        ratio.untyped_storage().resize_(0)
        ratio.untyped_storage().resize_(4)
        assert ratio.resize_(100).fill_(1).sum() == 100
    """
    python(script, env={"_DS_JIT_OLD_TORCH": old_torch})


@pytest.mark.gpu
def test_a_result_survives_record_stream_and_del():
    op, side, size = ds_jit.load("quantizer"), torch.cuda.Stream(), 1 << 24
    codes = op.quantize(torch.randn(size, device="cuda").half(), 2048, 8, op.Symmetric)
    torch.ones(1, device="cuda").half().float().sum()  # Loading these later would wait for the GPU.
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        values = op.dequantize(*codes, 2048, 8, op.Symmetric)
    torch.cuda.synchronize()
    expected, address = values.float().sum().item(), values.data_ptr()

    torch.cuda._sleep(500_000_000)
    found = values.float().sum()
    values.record_stream(torch.cuda.current_stream())
    del values
    with torch.cuda.stream(side):
        other = torch.ones(size, device="cuda", dtype=torch.half)
    assert other.data_ptr() != address
    assert found.item() == expected


@pytest.mark.gpu
def test_an_op_that_writes_a_tensor_which_requires_grad_raises():
    op, bias = ds_jit.load("transformer_inference"), torch.ones(8, device="cuda")
    x = torch.ones(1, 2, 8, device="cuda", requires_grad=True) * 2
    with pytest.raises(ValueError, match="input requires grad"):
        op.bias_add_fp32(x, bias)
    with torch.no_grad():
        assert op.bias_add_fp32(x, bias).eq(3).all()


@pytest.mark.gpu
def test_a_captured_product_takes_its_workspace_from_the_graph_s_pool():
    op = ds_jit.load("transformer_inference")
    # A long sum for few outputs, which cuBLAS splits by way of its workspace.
    x, weight = torch.randn(1, 16, 1 << 16).cuda().half(), torch.randn(1 << 16, 16).cuda().half()

    def product():
        return op.vector_matmul_fp16(x, weight, False, None, False, False)

    product()
    torch.cuda.reset_peak_memory_stats()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = product()
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() >= 4 << 20
    x.normal_()
    graph.replay()
    expected = x.double() @ weight.double()
    for result in (captured, product(), x @ weight):
        torch.testing.assert_close(result.double(), expected, rtol=2e-3, atol=1)
