// Defines a matrix in shared memory that is filled in the background and read as fragments. It
// needs sm_80 or later.
#pragma once

#include "kernels_src/common/fragments.h"

namespace ds_jit::gpu {

__forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Starts to copy one aligned packet to shared memory. If `exists` is false, it writes zeros and
// does not read `from`.
__forceinline__ void start_copy([[maybe_unused]] void* to, [[maybe_unused]] const void* from,
                                [[maybe_unused]] bool exists) {
#ifdef __CUDA_ARCH__
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(exists ? kPacketBytes : 0)
               : "memory");
#endif
}

// Makes one group of the copies that this thread has started since the last call.
__forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but this thread's newest `Pending` groups. Other threads see the data only after a
// barrier.
template <int Pending>
__forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// T has 16 bits, and `Columns` is a multiple of 16. Each row is padded by one packet, so that eight
// consecutive rows start in different banks.
template <class T, int Rows, int Columns>
struct alignas(kPacketBytes) SharedTile {
  static constexpr int kLanes = kLanesOf<T>;
  static constexpr int kPacketsInRow = Columns / kLanes;

  // Shares the packets among a block of `Threads`. `visit` takes a packet's row and first column.
  template <int Threads, class Visit>
  static __forceinline__ void each_packet(const Visit& visit) {
    constexpr int kPackets = Rows * kPacketsInRow;
    unrolled<(kPackets + Threads - 1) / Threads>([&](int i) {
      const unsigned packet = (i * Threads) + (threadIdx.x % Threads);
      if (kPackets % Threads != 0 && packet >= kPackets) return;
      visit(static_cast<int>(packet / kPacketsInRow),
            static_cast<int>(packet % kPacketsInRow) * kLanes);
    });
  }

  // Starts to copy a matrix whose rows are aligned. The rest of the tile becomes zeros.
  template <int Threads>
  __forceinline__ void start_filling(const T* source, int64_t stride, int rows, int columns) {
    each_packet<Threads>([&](int row, int column) {
      start_copy(&elements[row][column], source + (row * stride) + column,
                 row < rows && column < columns);
    });
  }

  // The fragment that starts at this row and column.
  __forceinline__ Fragment fragment(int row, int column) const {
    return load<false>(&elements[row + (this_lane() % 16)][column + (this_lane() / 16 * 8)]);
  }

  // The transpose of the fragment that starts at this row and column.
  __forceinline__ Fragment transposed(int row, int column) const {
    const int lane = this_lane();
    return load<true>(&elements[row + (lane % 8) + (lane / 16 * 8)][column + (lane & 8)]);
  }

  // Rounds 16 x 8 sums into the tile.
  __forceinline__ void store(int row, int column, const Sums& sums) {
    unrolled<2>([&](int i) {
      T* pair = &elements[row + Sums::row_of(2 * i)][column + Sums::column_of(0)];
      *reinterpret_cast<unsigned*>(pair) = Pairs<T>::pair_of(sums[2 * i], sums[(2 * i) + 1]);
    });
  }

  T elements[Rows][Columns + kLanes];

 private:
  // Each eight lanes give the addresses of the rows of one matrix of 8 x 8.
  template <bool Transposes>
  static __forceinline__ Fragment load([[maybe_unused]] const T* row) {
    Fragment loaded{};
#ifdef __CUDA_ARCH__
#define DS_JIT_LDMATRIX(how)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(loaded.words[0]), "=r"(loaded.words[1]), "=r"(loaded.words[2]),    \
                 "=r"(loaded.words[3])                                                   \
               : "r"(shared_address(row))                                                \
               : "memory")
    if constexpr (Transposes) {
      DS_JIT_LDMATRIX(".trans");
    } else {
      DS_JIT_LDMATRIX("");
    }
#undef DS_JIT_LDMATRIX
#endif
    return loaded;
  }
};

}  // namespace ds_jit::gpu
