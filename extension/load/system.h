// Implements abi.h's DS_JIT_DETAIL_SYSTEM_IMPORTS.
#pragma once

#include "extension/abi.h"

namespace ds_jit::extension::system {

using abi::Integer;

void* allocate(Integer bytes) noexcept;
void deallocate(void* memory) noexcept;
Integer linux_call(Integer number, const Integer* six_arguments) noexcept;
Integer resolve_path(const char* path, char* result) noexcept;
bool change_variable(const char* name, const char* value) noexcept;
bool to_local_time(Integer seconds, abi::LocalTime* time) noexcept;
Integer from_local_time(const abi::LocalTime* time) noexcept;
int processor_count() noexcept;
bool has_backslashes() noexcept;

bool start_thread(Integer stack_bytes, abi::Work work, void* context) noexcept;
void* this_thread() noexcept;
void set_this_thread(void* record, abi::Work at_end) noexcept;
void run_team(int size, abi::TeamWork work, void* context) noexcept;
int thread_setting(abi::ThreadSetting setting, int value) noexcept;

// Whether this thread is an extension's own, or is working for another in a team.
bool is_helping() noexcept;

}  // namespace ds_jit::extension::system
