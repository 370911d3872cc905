// Stands in for bcryptprimitives.dll, which Wine 8 lacks and programs in Rust import, such as uv.

#include <stddef.h>

unsigned char SystemFunction036(void* bytes, unsigned count);  // RtlGenRandom.

__declspec(dllexport) int ProcessPrng(void* bytes, size_t count) {
  return SystemFunction036(bytes, (unsigned)count);
}
