// For C, the parts of abi/system.h and threads.cpp that it needs.
#pragma once

struct LocalTime {
  int fields[9];
  long long seconds_east;
  const char* zone;
};

long long ds_jit_linux_call(long long number, const long long* arguments);
long long ds_jit_resolve_path(const char* path, char* result);
_Bool ds_jit_change_variable(const char* name, const char* value);
_Bool ds_jit_to_local_time(long long seconds, struct LocalTime* time);
long long ds_jit_from_local_time(const struct LocalTime* time);
int ds_jit_processor_count(void);
void ds_jit_while_waiting(void (*work)(void*), void* context);

_Bool ds_jit_has_own_threads(void);
