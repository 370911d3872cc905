// Makes the text that NVRTC compiles for one kernel of an extension.
#pragma once

#include <string>
#include <string_view>

#include "jit/job.h"

namespace ds_jit::jit {

// `preprocessed` is what preprocess_for_device gave for the job.
std::string device_program(const Job& job, std::string_view preprocessed);

}  // namespace ds_jit::jit
