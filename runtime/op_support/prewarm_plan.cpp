#include "runtime/op_support/prewarm_plan.h"

#include "runtime/loader/manifest.h"
#include "runtime/loader/request.h"

namespace ds_jit::runtime {

using jit::Backend;

namespace {

// Whether a job that used one of an op's kernels may use this GPU kernel on another machine.
bool may_take_place_of(const KernelVariant& on_gpu, const KernelVariant& used) {
  if (used.declaration.backend() != Backend::kCuda) return true;
  return used.declaration.is_chosen_by_gpu && on_gpu.declaration.is_chosen_by_gpu &&
         used.arguments.front() == on_gpu.arguments.front();  // The dtype.
}

}  // namespace

void PrewarmPlan::add(const Op& op) {
  for (const Backend backend : {Backend::kCuda, Backend::kCpu}) {
    for (const KernelVariant* variant : op.kernels(backend)) add(*variant, false);
  }
}

void PrewarmPlan::add(const Kernel& kernel, jit::Style style, bool may_not_suit_cpu) {
  add_for_each_backend([&](Backend backend) { return kernel.job(style, backend); }, style,
                       {.may_not_suit_cpu = may_not_suit_cpu});
}

void PrewarmPlan::add(const jit::Job& job, bool is_migration) {
  add_for_each_machine({.request = request_for(job, abi_tag_),
                        .is_migration = is_migration,
                        .own_compiler = job.own_compiler},
                       job.backend);
}

void PrewarmPlan::add(const KernelVariant& variant, bool is_migration) {
  add_for_each_machine(
      {.request = request_for(variant.job(), abi_tag_), .is_migration = is_migration},
      variant.declaration.backend(), variant.declaration.least_architecture);
}

void PrewarmPlan::add_used(const cache::Request& request, const std::vector<const Op*>& ops) {
  const jit::Job job = job_of(request);
  if (job.kernel.starts_with("ds_jit::")) {
    for (const Op* op : ops) add_shipped(request, job, *op);
  } else {
    add_users(request, job);
  }
  // If it is another release's, that release may still share the pack.
  add_for_each_machine({.request = request, .is_obsolete = job.style != jit::Style::kCModule},
                       job.backend);
}

void PrewarmPlan::add_shipped(const cache::Request& request, const jit::Job& job, const Op& op) {
  for (const KernelVariant* variant : op.kernels(job.backend)) {
    if (variant->name() != job.kernel) continue;
    const bool is_migration = request_for(variant->job(), abi_tag_) != request;
    add(*variant, is_migration);
    for (const KernelVariant* on_gpu : op.kernels(Backend::kCuda)) {
      if (may_take_place_of(*on_gpu, *variant)) add(*on_gpu, is_migration);
    }
  }
}

void PrewarmPlan::add_users(const cache::Request& request, const jit::Job& job) {
  if (job.style == jit::Style::kCModule) return;  // No release makes it differently.
  const auto remade_for = [&](Backend backend) { return job.remade_for(backend); };
  const bool is_migration = request_for(remade_for(job.backend), abi_tag_) != request;
  add_for_each_backend(
      remade_for, job.style,
      {.may_not_suit_cpu = job.backend != Backend::kCpu, .is_migration = is_migration});
}

void PrewarmPlan::add_for_each_backend(const std::function<jit::Job(Backend)>& job_for,
                                       jit::Style style, const Prewarm::Task& traits) {
  for (const Backend backend : {Backend::kCuda, Backend::kCpu}) {
    if (backend == Backend::kCpu && style != jit::Style::kPortable) continue;
    add_for_each_machine({.request = request_for(job_for(backend), abi_tag_),
                          .may_not_suit_cpu = traits.may_not_suit_cpu && backend == Backend::kCpu,
                          .is_migration = traits.is_migration},
                         backend);
  }
}

void PrewarmPlan::add_for_each_machine(Prewarm::Task task, Backend backend,
                                       int least_architecture) {
  const auto [known, is_new] = first_tasks_.try_emplace(cache::key_of(task.request), tasks_.size());
  if (!is_new) {
    // A kernel that a job really used must be there, whatever else first suggested it.
    for (size_t i = known->second; i < tasks_.size() && tasks_[i].request == task.request; ++i) {
      tasks_[i].may_not_suit_cpu &= task.may_not_suit_cpu;
      tasks_[i].is_migration &= task.is_migration;
      tasks_[i].is_obsolete &= task.is_obsolete;
    }
    return;
  }
  for (const jit::Machine& machine : machines_) {
    if (machine.target.backend() != backend || machine.target.level < least_architecture) continue;
    task.machine = machine;
    tasks_.push_back(task);
  }
  if (known->second == tasks_.size()) return;
  for (const jit::Job& job : manifest_jobs_of(task.request)) {
    cache::Request request = request_for(job, abi_tag_);
    if (!first_tasks_.try_emplace(cache::key_of(request), tasks_.size()).second) continue;
    tasks_.push_back({.request = std::move(request),
                      .is_migration = task.is_migration,
                      .is_obsolete = task.is_obsolete,
                      .own_compiler = job.own_compiler});
  }
}

}  // namespace ds_jit::runtime
