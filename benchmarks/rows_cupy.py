"""RMSNorm and softmax as CuPy's raw kernels: a block for each row, with 16-byte loads."""

from functools import cache
from typing import Any

import cupy
import numpy
import torch

_THREADS = 256
_SOURCE = """#include <cuda_bf16.h>
constexpr int kLanes = 16 / sizeof(ELEMENT);
struct alignas(16) Packet { ELEMENT lanes[kLanes]; };

template <class Combine>
__device__ float reduce(float value, Combine combine) {
  __shared__ float of_warps[32];
  for (int distance = 16; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warps[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, of_warps[warp]);
  return value;
}

template <class Term, class Combine>
__device__ float over_row(const Packet* x, int packets, float total, Term term, Combine combine) {
  for (int j = threadIdx.x; j < packets; j += blockDim.x) {
    const Packet packet = x[j];
    for (int k = 0; k < kLanes; ++k) total = combine(total, term(float(packet.lanes[k])));
  }
  return reduce(total, combine);
}

struct Add {
  __device__ float operator()(float a, float b) const { return a + b; }
};

extern "C" __global__ void rms_norm(const Packet* __restrict__ x, const Packet* __restrict__ weight,
                                    Packet* __restrict__ y, int packets) {
  x += 1LL * blockIdx.x * packets, y += 1LL * blockIdx.x * packets;
  const float squares = over_row(x, packets, 0, [](float value) { return value * value; }, Add());
  const float scale = rsqrtf(squares / (packets * kLanes) + 1e-6F);
  for (int j = threadIdx.x; j < packets; j += blockDim.x) {
    Packet packet = x[j];
    const Packet factors = weight[j];
    for (int k = 0; k < kLanes; ++k) {
      packet.lanes[k] = ELEMENT(float(packet.lanes[k]) * scale * float(factors.lanes[k]));
    }
    y[j] = packet;
  }
}

extern "C" __global__ void softmax(const Packet* __restrict__ x, Packet* __restrict__ y,
                                   int packets) {
  x += 1LL * blockIdx.x * packets, y += 1LL * blockIdx.x * packets;
  const float top = over_row(x, packets, -3.4e38F, [](float value) { return value; },
                             [](float a, float b) { return fmaxf(a, b); });
  const auto power = [=](float value) { return expf(value - top); };
  const float share = 1 / over_row(x, packets, 0, power, Add());
  for (int j = threadIdx.x; j < packets; j += blockDim.x) {
    Packet packet = x[j];
    for (int k = 0; k < kLanes; ++k) {
      packet.lanes[k] = ELEMENT(power(float(packet.lanes[k])) * share);
    }
    y[j] = packet;
  }
}"""


@cache
def _kernel(name: str, dtype: torch.dtype) -> Any:
    element = {torch.float32: "float", torch.bfloat16: "__nv_bfloat16"}[dtype]
    return cupy.RawKernel(_SOURCE, name, options=("--std=c++17", f"-DELEMENT={element}"))


def _launch(name: str, x: torch.Tensor, *others: torch.Tensor) -> torch.Tensor:
    """Passes addresses, since wrapping the tensors would add to the time. A row is whole warps."""
    y = torch.empty_like(x)
    packets = x.shape[1] * x.element_size() // 16
    addresses = [numpy.uint64(tensor.data_ptr()) for tensor in (x, *others, y)]
    _kernel(name, x.dtype)((len(x),), (min(packets, _THREADS),), (*addresses, numpy.int32(packets)))
    return y


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return _launch("rms_norm", x, weight)


def softmax(x: torch.Tensor) -> torch.Tensor:
    return _launch("softmax", x)
