// Works out what `ds-jit prewarm` must compile for some machines, from ops and from earlier runs.
#pragma once

#include <functional>
#include <map>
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
  void add(const jit::Job& job, bool is_migration = false);  // For its own back end only.

  // Adds a user's kernel. If `may_not_suit_cpu`, a portable one may be kept for GPUs only.
  void add(const Kernel& kernel, jit::Style style, bool may_not_suit_cpu);

  // Adds a kernel that an earlier run used, and every kernel that the same run would need on the
  // target machines with this release. That can include kernels for the other device: the same
  // portable kernel, or the GPU kernels of an op in `ops` that ran on the CPU. It must not be a
  // foreign job's.
  void add_used(const cache::Request& request, const std::vector<const Op*>& ops);

  [[nodiscard]] const std::vector<Prewarm::Task>& tasks() const { return tasks_; }

 private:
  void add(const KernelVariant& variant, bool is_migration);
  void add_shipped(const cache::Request& request, const jit::Job& job, const Op& op);
  void add_users(const cache::Request& request, const jit::Job& job);

  // Adds a user's kernel for every back end that its style runs on, with the flags of `traits`.
  void add_for_each_backend(const std::function<jit::Job(jit::Backend)>& job_for, jit::Style style,
                            const Prewarm::Task& traits);

  // Adds the task once for each machine of that back end, unless its kernel is planned already.
  void add_for_each_machine(Prewarm::Task task, jit::Backend backend, int least_architecture = 0);

  std::vector<jit::Machine> machines_;
  std::string abi_tag_;
  std::map<std::string, size_t> first_tasks_;  // By key. A kernel's tasks are in a row.
  std::vector<Prewarm::Task> tasks_;
};

}  // namespace ds_jit::runtime
