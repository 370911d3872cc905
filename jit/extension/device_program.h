// Makes the text that NVRTC compiles for one kernel of an extension.
#pragma once

#include <string_view>
#include <vector>

#include "jit/extension/device_preamble.h"
#include "jit/job.h"

namespace ds_jit::jit {

// The programs to try in turn, of which the last one's errors count. `preprocessed` is what
// preprocess_for_device gave for the job.
std::vector<DeviceProgram> device_programs(const Job& job, std::string_view preprocessed);

}  // namespace ds_jit::jit
