#pragma once

#include <torch/all.h>
#include <torch/csrc/utils/pybind.h>
