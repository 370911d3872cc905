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

  // A kernel that a job once used, and all that the same job would use on those machines with this
  // release. That may be another device's kernel: a portable one, or its counterparts in `ops`.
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
