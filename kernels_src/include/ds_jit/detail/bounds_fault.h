// How a debug kernel tells the host of an index out of range. Both sides compile this file.
#pragma once

namespace ds_jit::detail {

// The first such access since the host last looked.
struct BoundsFault {
  long long index;
  long long size;
  const void* data;
  int happened;
  int axis;  // Of a view, or -1 for a span.
};

}  // namespace ds_jit::detail
