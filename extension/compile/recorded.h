// Finds the extensions among the records of a cache, for `ds-jit prewarm --from`.
#pragma once

#include <string>
#include <vector>

#include "extension/compile/unit.h"

namespace ds_jit::extension {

struct Recorded {
  struct Files {
    Units units;        // One, unless -rdc links several. They are yet to be fetched.
    bool is_migration;  // Another release stored them.
  };

  std::vector<Files> found;
  std::vector<std::string> left_out;  // A sentence for each file whose kernels cannot be rebuilt.
};

// The units are those that this release would make of the same sources.
Recorded find_extensions(const Environment& environment, const std::vector<cache::Record>& records);

}  // namespace ds_jit::extension
