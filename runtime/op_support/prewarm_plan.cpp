#include "runtime/op_support/prewarm_plan.h"

#include "runtime/loader/request.h"

namespace ds_jit::runtime {

using jit::Backend;

void PrewarmPlan::add(const Op& op) {
  for (const Backend backend : {Backend::kCuda, Backend::kCpu}) {
    for (const KernelVariant* variant : op.kernels(backend)) add(*variant);
  }
}

void PrewarmPlan::add(const KernelVariant& variant) {
  add_task_for_each_machine(request_for(variant.job(), abi_tag_), variant.declaration.backend(),
                            variant.declaration.least_architecture);
}

void PrewarmPlan::add_used(const cache::Request& request, const std::vector<const Op*>& ops) {
  const jit::Job job = job_of(request);
  if (job.kernel.starts_with("ds_jit::")) {
    for (const Op* op : ops) add_counterparts(job, *op);
  } else {
    for (const Backend backend : {Backend::kCuda, Backend::kCpu}) {
      if (backend != job.backend && job.style() != jit::Style::kPortable) continue;
      const bool may_not_suit_cpu = backend == Backend::kCpu && job.backend == Backend::kCuda;
      add_task_for_each_machine(request_for(job.remade_for(backend), abi_tag_), backend, 0,
                                may_not_suit_cpu);
    }
  }
  // As it is too, if it is another release's, since that release may still share the pack.
  add_task_for_each_machine(request, job.backend);
}

// A CPU kernel does not tell which of its op's GPU kernels the job would use, so it stands for all.
void PrewarmPlan::add_counterparts(const jit::Job& shipped, const Op& op) {
  for (const KernelVariant* variant : op.kernels(shipped.backend)) {
    if (variant->name() != shipped.kernel) continue;
    add(*variant);
    if (shipped.backend == Backend::kCuda) continue;
    for (const KernelVariant* on_gpu : op.kernels(Backend::kCuda)) add(*on_gpu);
  }
}

void PrewarmPlan::add_task_for_each_machine(const cache::Request& request, Backend backend,
                                            int least_architecture, bool may_not_suit_cpu) {
  if (!keys_.insert(cache::key_of(request)).second) return;
  for (const jit::Machine& machine : machines_) {
    if (machine.target.backend() == backend && machine.target.level >= least_architecture) {
      tasks_.push_back({request, machine, may_not_suit_cpu});
    }
  }
}

}  // namespace ds_jit::runtime
