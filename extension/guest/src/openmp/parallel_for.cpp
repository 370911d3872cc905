// at::parallel_for and the functions around it.

#include <ds_jit/extension/imports.h>
#include <ds_jit/extension/parallel.h>
#include <omp.h>

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <utility>

#include "team.h"

namespace ds_jit::extension {
namespace {

thread_local int share_of_this_thread = 0;

}  // namespace

ShareNumber::ShareNumber(int number) : before_(std::exchange(share_of_this_thread, number)) {}
ShareNumber::~ShareNumber() { share_of_this_thread = before_; }

void run_in_parallel(int64_t begin, int64_t end, int64_t grain, RangeBody run, const void* body) {
  std::atomic_flag has_failed;
  std::exception_ptr error;
  const auto run_share = [&](const openmp::Member& member) {
    const int64_t most = grain > 0 ? at::divup(end - begin, grain) : member.size;
    const int64_t length = at::divup(end - begin, std::min<int64_t>(most, member.size));
    const int64_t first = begin + (member.index * length);
    try {
      const ShareNumber number(member.index);
      if (first < end) run(body, first, std::min(first + length, end));
    } catch (...) {
      if (!has_failed.test_and_set()) error = std::current_exception();
    }
  };
  openmp::run_region(run_share);
  if (error) std::rethrow_exception(error);
}

}  // namespace ds_jit::extension

int at::get_thread_num() { return ds_jit::extension::share_of_this_thread; }
bool at::in_parallel_region() { return omp_in_parallel() != 0; }

int at::get_num_threads() {
  return ds_jit::abi::ds_jit_thread_setting(ds_jit::abi::ThreadSetting::kGetTorchsThreads, 0);
}

void at::set_num_threads(int count) {
  if (count <= 0) throw std::runtime_error("Expected positive number of threads");
  ds_jit::abi::ds_jit_thread_setting(ds_jit::abi::ThreadSetting::kSetTorchsThreads, count);
}
