// The jobs that give the GPU modules of one .cu file, or of all those that -rdc links together.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "extension/compile/unit.h"

namespace ds_jit::extension {

// The start of the glue of the shared module's job, which goes on to give the units' keys.
inline constexpr std::string_view kSharedModuleMark = "// The shared module of an extension\n";

// A kernel that shares no state is a module of its own, which is compiled when it is first needed.
// All other kernels, and all variables, are in one shared module, so no variable is ever copied.
class DeviceCode {
 public:
  // One for each .cu file, but one for all that are relocatable. The units have been fetched.
  static std::vector<DeviceCode> of(const Units& units);

  [[nodiscard]] const Units& units() const { return units_; }
  [[nodiscard]] const Environment& environment() const { return units_.front()->environment(); }
  [[nodiscard]] bool has_lone_kernels() const { return !units_.front()->is_relocatable(); }

  // The binary of either job is empty if there is no such module.
  [[nodiscard]] jit::Job lone_kernel_job(const std::string& mangled_name) const;
  [[nodiscard]] jit::Job shared_module_job() const;

  // All that may ever be needed.
  [[nodiscard]] std::vector<jit::Job> jobs() const;

  // Throws CompileError if the code does not compile for the GPU that is likely to run it. It
  // starts no compiler for code that has passed before.
  void check() const;
  // Does the part of that which need not wait for the host code.
  static void prepare_to_check(const Unit& unit);

 private:
  explicit DeviceCode(Units units) : units_(std::move(units)) {}

  // `choose` picks the module's contents from a file's.
  using Choose = std::function<void(const DeviceIndex&, ModuleContents&)>;
  [[nodiscard]] jit::Job module_job(std::string label, std::string glue, Choose choose) const;

  Units units_;
};

// All that these units, which have been fetched, may ever need.
std::vector<jit::Job> jobs_of(const Units& units);

}  // namespace ds_jit::extension
