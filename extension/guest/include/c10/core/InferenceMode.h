#pragma once

#include <c10/core/GradMode.h>
#include <ds_jit/extension/torch/held.h>

namespace c10 {

struct InferenceMode : private ds_jit::extension::Scope {
  InferenceMode(bool enabled = true) : Scope("inference_mode", enabled ? "on" : "") {}
  static bool is_enabled();
};

}  // namespace c10
