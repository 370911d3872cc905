// How a portable kernel's indices are dealt to a GPU's threads. Both sides compile this file.
#pragma once

#include <ds_jit/detail/parameter.h>

namespace ds_jit::detail {

constexpr int kThreadsPerBlock = 256;
constexpr int kWarpThreads = 32;
constexpr int kMaxTeamThreads = 512;
constexpr int kTeamBatch = 16;  // How many positions of a loop a team's thread takes at once.
constexpr int kMaxRank = 4;

// One element for each thread keeps too few loads in flight to fill the memory bus. So in the
// first blocks a thread runs a batch of indices, and in the others it runs them singly.
struct IndexSpace {
  long long count;
  unsigned batched_blocks;
};

// A tensor that has a row for each team, or all zeros. See read_ahead.h.
struct TeamRows {
  unsigned long long first;  // Its address. This and `bytes` are multiples of 16.
  unsigned bytes;            // Of one row.
  unsigned ahead;            // How many rows after its own a team asks for.
};

// What the entry points of index and team kernels are told. The others take only its first member.
struct LaunchSpace {
  IndexSpace indices;
  long long shape[kMaxRank];
  bool views_match;  // Every view with the launch's rank has its shape, and is row-major.
  bool has_aliases;  // A tensor that is written may overlap another.
  TeamRows team_rows;
};

template <class Described>
constexpr int batch_size(const Described* parameters, unsigned long long count) {
  for (unsigned long long i = 0; i < count; ++i) {
    if (parameters[i].passing != Passing::kValue && parameters[i].alignment < 4) return 8;
  }
  return 4;
}

}  // namespace ds_jit::detail
