// What the host and the kernels agree on about dividing a matrix among threads.
#pragma once

namespace ds_jit::gpu {

// What one thread loads or stores at once.
constexpr int kPacketBytes = 16;

// How many packets a thread loads before it waits for one. Fewer leave the memory idle.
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
  bool packed;                         // Every row of every operand is whole, aligned packets.
  unsigned long long inverse_columns;  // Times 2^64. A GPU is slow to divide.
};

// The block of a kernel that moves one word for each thread, with words.h.
constexpr int kWordThreads = 256;

}  // namespace ds_jit::gpu
