// Implements the activation functions of the inference kernels, both plain and gated.
#pragma once

#include "kernels_src/common/packet.h"
#include "kernels_src/ops/inference/arguments.h"

namespace ds_jit::inference {

__forceinline__ float times_sigmoid(float value, float argument) {
#ifdef __CUDA_ARCH__
  // The intrinsics would add steps for subnormal numbers, which cannot matter beside 1.
  float power, sigmoid;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(-1.4426950409F * argument));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(sigmoid) : "f"(1 + power));
  return value * sigmoid;
#else
  return value / (1 + expf(-argument));
#endif
}

// (1 + tanh(u)) / 2 is the sigmoid of 2u.
__forceinline__ float tanh_gelu(float x) {
  return times_sigmoid(x, x * (1.5957691216F + (0.0713548163F * x * x)));
}

// Calls `body` with the chosen activation function, so that the loops in `body` need no branch.
template <class Body>
__forceinline__ void with_activation(Activation activation, const Body& body) {
  if (activation == Activation::kTanhGelu) {
    body([](float x) { return tanh_gelu(x); });
  } else {
    const float floor = activation == Activation::kRelu ? 0 : -INFINITY;
    body([floor](float x) { return x < floor ? floor : x; });
  }
}

template <class T, int Lanes, class Values>
__forceinline__ auto gated(Activation activation, const Values& values, const Values& gates) {
  if (activation == Activation::kSilu) {
    return gpu::packet_of<T, Lanes>(
        [&](int i) { return values[i] * times_sigmoid(gates[i], gates[i]); });
  }
  return gpu::packet_of<T, Lanes>(
      [&](int i) { return values[i] * 0.5F * gates[i] * (1 + erff(gates[i] * 0.7071067812F)); });
}

}  // namespace ds_jit::inference
