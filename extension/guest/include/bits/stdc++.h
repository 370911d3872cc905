// GCC's header of all standard headers.
#pragma once

#include <ds_jit/extension/standard.h>

#include <any>
#include <cfenv>
#include <charconv>
#include <codecvt>
#include <csetjmp>
#include <csignal>
#include <cstdarg>
#include <cuchar>
#include <filesystem>
#include <fstream>
#include <future>
#include <memory_resource>
#include <random>
#include <ratio>
#include <regex>
#include <scoped_allocator>
#include <shared_mutex>

#if __cplusplus >= 202002L
#include <barrier>
#include <coroutine>
#include <latch>
#include <semaphore>
#include <source_location>
#include <stop_token>
#endif
