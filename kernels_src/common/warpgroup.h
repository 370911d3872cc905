// Defines the products that four warps compute together, in the background. Only sm_90a has them.
#pragma once

#include "kernels_src/common/shared_tile.h"

namespace ds_jit::gpu {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kHasWarpgroups = true;
#else
constexpr bool kHasWarpgroups = false;
#endif

constexpr int kWarpsInGroup = 4;
constexpr int kSwizzledColumns = 64;

// T has 16 bits. The hardware expects the packets of each row to be permuted by the row's number,
// in a pattern that repeats after eight rows. It takes that number from the address.
template <class T, int Rows>
struct alignas(sizeof(T) * 8 * kSwizzledColumns) SwizzledTile {
  static constexpr int kLanes = kLanesOf<T>;
  static constexpr int kPacketsInRow = kSwizzledColumns / kLanes;

  // Starts to copy a matrix whose rows are aligned. The rest of the tile becomes zeros.
  template <int Threads>
  __forceinline__ void start_filling(const T* source, int64_t stride, int rows, int columns) {
    constexpr int kDown = Threads / kPacketsInRow;
    const auto first_row = static_cast<int>(threadIdx.x % Threads / kPacketsInRow);
    const auto packet = static_cast<int>(threadIdx.x % kPacketsInRow);
    const T* own = source + (first_row * stride) + (packet * kLanes);
    unrolled<Rows / kDown>([&](int i) {
      const int row = first_row + (i * kDown);
      start_copy(&elements[row][(packet ^ (first_row % 8)) * kLanes], own + (stride * i * kDown),
                 row < rows && packet * kLanes < columns);
    });
  }

  // Describes the matrix from this corner on, whose row is a multiple of eight. If it is wider than
  // the tile, it goes on in the tiles that follow in memory.
  __forceinline__ uint64_t descriptor(int row, int column) const {
    constexpr uint64_t kTileStride = sizeof(elements) / kPacketBytes;
    constexpr uint64_t kPatternStride = uint64_t{8} * kPacketsInRow;
    constexpr uint64_t kSwizzles128Bytes = 1;
    const unsigned start = shared_address(&elements[row][column]) / kPacketBytes % (1U << 14);
    return start | (kTileStride << 16) | (kPatternStride << 32) | (kSwizzles128Bytes << 62);
  }

  T elements[Rows][kSwizzledColumns];
};

// A warpgroup's threads call these together, and so move registers to those that need them.
template <int Count>
__forceinline__ void lower_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count>
__forceinline__ void raise_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// This must come between the arrival of copies and the products that read them.
__forceinline__ void release_to_warpgroups() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

template <int Pending>
__forceinline__ void wait_for_batches() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Makes one batch of the products that `start` starts, and waits for all but `Pending` batches.
template <int Pending, class Start>
__forceinline__ void start_batch(const Start& start) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  start();
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  wait_for_batches<Pending>();
}

// The sums may be read only after this. Call it before the first batch too: if the compiler moves
// their zeros to a later place, it then runs the products one at a time.
template <int Blocks>
__forceinline__ void wait_for_sums([[maybe_unused]] Sums (&sums)[Blocks]) {
  wait_for_batches<0>();
#ifdef __CUDA_ARCH__
  unrolled<4 * Blocks>([&](int i) { asm volatile("" : "+f"(sums[i / 4][i % 4])); });
#endif
}

#define DS_JIT_SUMS(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define DS_JIT_SUMS_4(i) \
  DS_JIT_SUMS(i), DS_JIT_SUMS((i) + 1), DS_JIT_SUMS((i) + 2), DS_JIT_SUMS((i) + 3)
#define DS_JIT_SUMS_16(i) \
  DS_JIT_SUMS_4(i), DS_JIT_SUMS_4((i) + 4), DS_JIT_SUMS_4((i) + 8), DS_JIT_SUMS_4((i) + 12)
#define DS_JIT_FIRST_64                                                                   \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
  "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, " \
  "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, " \
  "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define DS_JIT_WGMMA(shape, ...)                                                       \
  if constexpr (detail::same<T, half>) {                                               \
    asm volatile("wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 " __VA_ARGS__);   \
  } else {                                                                             \
    asm volatile("wgmma.mma_async.sync.aligned." shape ".f32.bf16.bf16 " __VA_ARGS__); \
  }

// Starts to add the product of 64 x 16 and 16 x 256 elements, given by their descriptors. Each warp
// has 16 rows of the sums.
template <class T>
__forceinline__ void start_product([[maybe_unused]] Sums (&sums)[32],
                                   [[maybe_unused]] uint64_t left,
                                   [[maybe_unused]] uint64_t right) {
#ifdef __CUDA_ARCH__
  // The last five numbers mean: keep the sums, negate neither side, and the right is row-major.
  DS_JIT_WGMMA("m64n256k16",
               "{" DS_JIT_FIRST_64
               ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
               "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
               "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, "
               "%110, %111, %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, "
               "%123, %124, %125, %126, %127}, %128, %129, 1, 1, 1, 0, 1;" : DS_JIT_SUMS_16(0),
               DS_JIT_SUMS_16(16) : "l"(left), "l"(right))
#endif
}

// Starts to add left * transposed(right), where each warp has 16 rows of `left` and `right`
// describes 128 x 16 elements.
template <class T>
__forceinline__ void start_product([[maybe_unused]] Sums (&sums)[16],
                                   [[maybe_unused]] const LeftFragment& left,
                                   [[maybe_unused]] uint64_t right) {
#ifdef __CUDA_ARCH__
  DS_JIT_WGMMA("m64n128k16",
               "{" DS_JIT_FIRST_64
               "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 0;" : DS_JIT_SUMS_16(0) : "r"(left.words[0]),
               "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]), "l"(right))
#endif
}

#undef DS_JIT_WGMMA
#undef DS_JIT_FIRST_64
#undef DS_JIT_SUMS_16
#undef DS_JIT_SUMS_4
#undef DS_JIT_SUMS

}  // namespace ds_jit::gpu
