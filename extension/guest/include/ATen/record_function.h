// RECORD_FUNCTION, which names a scope for torch's profiler.
#pragma once

#include <ATen/core/ivalue.h>

#define RECORD_USER_SCOPE(name) \
  const ::ds_jit::extension::Scope ds_jit_recorded("recording", ::std::string(name).c_str())
#define RECORD_FUNCTION(name, ...) RECORD_USER_SCOPE(name)
