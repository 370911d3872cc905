"""ZeRO++ dequantizes weights on one stream and uses them on another."""

import sys

import pytest

from environments import free_port
from support import PROGRAMS, printed_json, run, without_toolchain


@pytest.mark.gpu
@pytest.mark.linux
def test_zero_3_with_quantized_weights_trains_in_fp16_as_without():
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    program = [f"--master-port={free_port()}", PROGRAMS / "quantized_weights.py"]
    trained = printed_json(run(*without_toolchain(), sys.executable, *launcher, *program))
    print(trained)
    assert {"quantize.cu", "dequantize.cu"} <= {name.split(":")[0] for name in trained["kernels"]}
    assert trained["losses"] != trained["expected"]
    assert trained["losses"] == pytest.approx(trained["expected"], rel=0.03, abs=0.02)
    assert trained["losses"][-1] < 0.5 * trained["losses"][0]
