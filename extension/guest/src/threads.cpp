// thread_local variables, and at::parallel_for.

#include <ds_jit/extension/casters.h>
#include <ds_jit/extension/parallel.h>

#include <algorithm>
#include <atomic>

#include "precision.h"

namespace ds_jit::extension {
namespace {

// What Clang makes for each thread_local variable.
struct ThreadVariable {
  size_t bytes, alignment;
  std::atomic<size_t> number;  // From 1; 0 until it is first used.
  const void* initial;
};

// musl has the first half of the thread's block. Zeroed bytes are an empty vector.
std::vector<void*>& this_threads_variables() {
  auto* block = static_cast<char*>(abi::ds_jit_thread_block());
  return *reinterpret_cast<std::vector<void*>*>(block + (abi::kThreadBlockBytes / 2));
}

thread_local int piece_of_this_thread = -1;

// One piece for each thread, so that at::get_thread_num can index an array of partial results.
struct ParallelRun {
  void run_piece(int piece) {
    const FullPrecision precision;
    const int64_t first = begin + (piece * length);
    piece_of_this_thread = piece;
    try {
      if (first < end) run(body, first, std::min(first + length, end));
    } catch (...) {
      if (!has_failed.test_and_set()) error = std::current_exception();
    }
    piece_of_this_thread = -1;
  }

  int64_t begin, end, length;
  RangeBody run;
  const void* body;
  std::atomic_flag has_failed;
  std::exception_ptr error;
};

}  // namespace

extern "C" void* __emutls_get_address(ThreadVariable* variable) {
  static std::atomic<size_t> count;
  if (size_t unset = 0; variable->number == unset) {
    variable->number.compare_exchange_strong(unset, ++count);
  }
  std::vector<void*>& variables = this_threads_variables();
  if (variables.size() < variable->number) variables.resize(variable->number);
  void*& place = variables[variable->number - 1];
  if (place == nullptr) {
    place = std::memset(aligned_alloc(variable->alignment, variable->bytes), 0, variable->bytes);
    if (variable->initial != nullptr) std::memcpy(place, variable->initial, variable->bytes);
  }
  return place;
}

void run_in_parallel(int64_t begin, int64_t end, int64_t grain, RangeBody run, const void* body) {
  if (begin >= end) return;
  if (at::in_parallel_region()) return run(body, begin, end);
  const int64_t most = at::divup(end - begin, std::max<int64_t>(grain, 1));
  const int64_t pieces = most == 1 ? 1 : std::min<int64_t>(most, at::get_num_threads());
  ParallelRun parallel{begin, end, at::divup(end - begin, pieces), run, body};
  const auto run_pieces = [](abi::Integer first, abi::Integer last, void* context) {
    for (auto piece = first; piece < last; ++piece) {
      static_cast<ParallelRun*>(context)->run_piece(static_cast<int>(piece));
    }
  };
  if (pieces == 1) {
    parallel.run_piece(0);
  } else {
    abi::ds_jit_parallel_for(pieces, 1, run_pieces, &parallel);
  }
  if (parallel.error) std::rethrow_exception(parallel.error);
}

}  // namespace ds_jit::extension

int at::get_num_threads() { return ds_jit::extension::call_helper("get_num_threads").cast<int>(); }
int at::get_thread_num() { return std::max(ds_jit::extension::piece_of_this_thread, 0); }
bool at::in_parallel_region() { return ds_jit::extension::piece_of_this_thread >= 0; }
