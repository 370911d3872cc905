// Defines the arguments of the strided copy kernel. Both the kernel and the host compile this file.
// The kernel handles every dtype by moving words of `word_bytes` bytes, and shapes and strides are
// counted in those words.
#pragma once

namespace ds_jit::gpu {

constexpr int kCopyAxes = 5;

// Where the source is smaller than the destination, the rest becomes zeros.
struct Copy {
  struct Side {
    void* data;
    long long shape[kCopyAxes];
    long long strides[kCopyAxes];
  };
  Side from, to;
  long long count;
  int word_bytes;
};

}  // namespace ds_jit::gpu
