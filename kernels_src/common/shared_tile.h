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
    constexpr int kDown = Threads / kAcross;
    unrolled<(Rows + kDown - 1) / kDown>([&](int i) {
      const int row = first_row<Threads>() + (i * kDown);
      if (Rows % kDown != 0 && row >= Rows) return;
      unrolled<kPacketsInRow / kAcross>(
          [&](int j) { visit(row, first_column() + (j * kAcross * kLanes)); });
    });
  }

  // Starts to copy a matrix whose rows are aligned. The rest of the tile becomes zeros.
  template <int Threads>
  __forceinline__ void start_filling(const T* source, int64_t stride, int rows, int columns) {
    // From here, the distance to each packet is the same for all threads, which saves registers.
    const T* own = source + (first_row<Threads>() * stride) + first_column();
    each_packet<Threads>([&](int row, int column) {
      const T* from = own + ((row - first_row<Threads>()) * stride) + (column - first_column());
      start_copy(&elements[row][column], from, row < rows && column < columns);
    });
  }

  // These load the 16 x 16 elements that start at this row and column, for one side of a product.
  __forceinline__ LeftFragment left(int row, int column) const {
    return load<LeftFragment, false>(down_first(row, column));
  }
  __forceinline__ RightFragment right(int row, int column) const {
    return load<RightFragment, false>(across_first(row, column));
  }
  __forceinline__ LeftFragment left_transposed(int row, int column) const {
    return load<LeftFragment, true>(across_first(row, column));
  }
  __forceinline__ RightFragment right_transposed(int row, int column) const {
    return load<RightFragment, true>(down_first(row, column));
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
  // So many threads share a row: as many as divide it, up to a cache line's worth.
  static constexpr int kAcross = kPacketsInRow % 8 == 0 ? 8 : kPacketsInRow & -kPacketsInRow;

  template <int Threads>
  static __forceinline__ int first_row() {
    return static_cast<int>(threadIdx.x % Threads / kAcross);
  }
  static __forceinline__ int first_column() {
    return static_cast<int>(threadIdx.x % kAcross) * kLanes;
  }

  // Each eight lanes give the addresses of the rows of one matrix of 8 x 8.
  __forceinline__ const T* down_first(int row, int column) const {
    return &elements[row + (this_lane() % 16)][column + (this_lane() / 16 * 8)];
  }
  __forceinline__ const T* across_first(int row, int column) const {
    return &elements[row + (this_lane() % 8) + (this_lane() / 16 * 8)][column + (this_lane() & 8)];
  }

  template <class Fragment, bool Transposes>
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
