// Defines how a matrix is divided among GPU threads. Both the kernels and the host compile this
// file.
#pragma once

namespace ds_jit::gpu {

// What one thread loads or stores at once.
constexpr int kPacketBytes = 16;

// How many packets a thread loads before it uses the first. Fewer would not saturate the memory
// bus.
constexpr int kPacketsInFlight = 4;

constexpr int kWarp = 32;
constexpr int kTileThreads = 256;
constexpr int kMaxRowThreads = 512;

struct Sweep {
  int threads;
  int packets;  // For each thread.
};

struct Matrix {
  long long rows;
  int columns;
  bool packed;  // Every row of every operand consists of whole, aligned packets.
  unsigned long long inverse_columns;  // 2^64 / columns, since division is slow on a GPU.
};

// The block size of the kernels that use words.h, in which each thread moves one word.
constexpr int kWordThreads = 256;

}  // namespace ds_jit::gpu
