#include "runtime/launch/handover.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "platform/fork_guard.h"
#include "platform/log.h"

namespace ds_jit::runtime {
namespace {

// To the log, because a Python warning may be set to raise, and the program may well be right.
void warn_not_shared(const std::string& name, Device device) {
  log::warn(format_text(
      "on {}, each kernel has its own copy of the __device__ variable {}, and does not see what "
      "another writes there; to share it, declare it without static and outside any unnamed "
      "namespace, or pass a tensor instead",
      device.name(), name));
}

void warn_not_to_overlap(const std::string& name) {
  log::warn(format_text(
      "two kernels may write the __device__ variable {}, and must not run at the same time on "
      "different streams; if they do, launch each once before capturing either in a CUDA graph, "
      "or give each its own variable",
      name));
}

// A program that has no memory left for a spare can do without.
const Function* try_to_load(const Handover::LoadSpare& load_spare) try {
  return &load_spare();
} catch (const Error& error) {
  log::debug(error.what());
  return nullptr;
}

VariableCopy copy_in(const Function* spare, const std::string& name) {
  if (spare == nullptr) return {};
  for (const auto& [symbol, writes] : spare->variable_uses()) {
    if (jit::lasting_name_of(symbol) == name) return {spare, spare->variable(symbol)};
  }
  return {};
}

}  // namespace

const std::vector<Handover::Use>& Handover::uses_of(const Function& function, Device device) {
  const platform::ForkGuard no_forks;
  const std::scoped_lock lock(mutex_);
  if (const auto known = uses_.find(&function); known != uses_.end()) return known->second;
  std::vector<Use> uses;
  for (const auto& [symbol, writes] : function.variable_uses()) {
    const std::string name = jit::lasting_name_of(symbol);
    const std::span<std::byte> bytes = function.variable(symbol);
    Variable& variable = variables_[{device, name, bytes.size()}];
    ++variable.users;
    variable.may_be_written = variable.may_be_written || writes;
    if (!bytes.empty()) {
      uses.push_back({name, &variable, {&function, bytes, writes}});
    } else if (variable.users > 1 && variable.may_be_written &&
               !std::exchange(variable.has_warned, true)) {
      warn_not_shared(name, device);
    }
  }
  return uses_[&function] = std::move(uses);
}

void Handover::run_on_cpu(const Function& function, const Launch& launch) {
  const std::vector<Use>& uses = uses_of(function, Device{});
  if (uses.empty()) return launch();
  const platform::ForkGuard no_forks;
  const std::scoped_lock lock(cpu_mutex_);
  for (const Use& use : uses) use.variable->on_cpu.before_launch(use.copy);
  launch();
}

void Handover::run_on_gpu(const Function& function, int gpu, void* stream, const Launch& launch,
                          const LoadSpare& load_spare) {
  const platform::ForkGuard no_forks;
  const std::vector<Use>& uses = uses_of(function, Device{gpu});
  const SharedOnGpu::Queue queue{gpu, stream, cuda::is_being_captured(stream)};
  const auto wants_spare = [&](const Use& use) {
    return use.variable->on_gpu.wants_spare(use.copy, queue);
  };

  std::unique_lock lock(mutex_);
  const Function* spare = nullptr;
  if (std::ranges::any_of(uses, wants_spare)) {
    lock.unlock();  // The loader may call into Python.
    spare = try_to_load(load_spare);
    lock.lock();
  }
  for (const Use& use : uses) use.variable->on_gpu.before_launch(use.copy, queue);
  launch();
  for (const Use& use : uses) {
    Variable& variable = *use.variable;
    variable.on_gpu.after_launch(use.copy, queue, copy_in(spare, use.name));
    if (variable.on_gpu.disturbs_another(use.copy) && !std::exchange(variable.has_warned, true)) {
      warn_not_to_overlap(use.name);
    }
  }
}

}  // namespace ds_jit::runtime
