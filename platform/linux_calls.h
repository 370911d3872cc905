// Serves code that was compiled for x86-64 Linux. On Windows, the calls for files, clocks, futexes
// and memory are imitated, and text is UTF-8.
#pragma once

#include <cstdint>
#include <ctime>
#include <span>
#include <string>

namespace ds_jit::platform {

// Returns the kernel's result, which for a failure is minus Linux's error number.
std::int64_t linux_call(std::int64_t number, std::span<const long long, 6> arguments);

// Like realpath, with a result of PATH_MAX bytes. Returns as linux_call does.
std::int64_t resolve_path(const char* path, char* result);

// Like getenv.
const char* find_variable(const char* name);

// A null value removes the variable.
bool change_variable(const char* name, const char* value);

struct TimeZone {
  std::int64_t seconds_east = 0;
  std::string name;
};

// False if the system cannot represent that time.
bool to_local_time(std::time_t time, std::tm& fields, TimeZone& zone);

}  // namespace ds_jit::platform
