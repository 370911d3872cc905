// Works out what `ds-jit prewarm` must compile for some machines, from ops and from earlier runs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/loader/prewarm.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime {

class PrewarmPlan {
 public:
  PrewarmPlan(std::vector<jit::Machine> machines, std::string abi_tag)
      : machines_(std::move(machines)), abi_tag_(std::move(abi_tag)) {}

  void add(const Op& op);

  // Adds a kernel that an earlier run used, and every kernel that the same run would need on the
  // target machines with this release. That can include kernels for the other device: the same
  // portable kernel, or the GPU kernels of an op in `ops` that ran on the CPU.
  void add_used(const cache::Request& request, const std::vector<const Op*>& ops);

  [[nodiscard]] const std::vector<Prewarm::Task>& tasks() const { return tasks_; }

 private:
  void add(const KernelVariant& variant);
  void add_counterparts(const jit::Job& shipped, const Op& op);
  void add_task_for_each_machine(const cache::Request& request, jit::Backend backend,
                                 int least_architecture = 0, bool may_not_suit_cpu = false);

  std::vector<jit::Machine> machines_;
  std::string abi_tag_;
  std::set<std::string> keys_;
  std::vector<Prewarm::Task> tasks_;
};

}  // namespace ds_jit::runtime
