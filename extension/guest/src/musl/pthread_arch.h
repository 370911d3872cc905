// Replaces musl's file of this name. The processor's thread pointer belongs to the real C library.
#pragma once

#include <stdint.h>

void* ds_jit_thread_pointer(void);

#define __get_tp() ((uintptr_t)ds_jit_thread_pointer())
