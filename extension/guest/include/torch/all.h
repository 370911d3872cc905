// All of torch's C++ interface that ds_jit has: no modules, optimizers, data sets or TorchScript.
#pragma once

#include <ATen/AccumulateType.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/cuda.h>
#include <torch/fft.h>
#include <torch/nn/functional.h>
#include <torch/special.h>
#include <torch/types.h>
#include <torch/version.h>
