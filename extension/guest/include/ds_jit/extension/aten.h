// What any header of ATen or c10 gives.
#pragma once

#include <ds_jit/extension/checks.h>
#include <ds_jit/extension/dispatch.h>
#include <ds_jit/extension/functions.h>
#include <ds_jit/extension/guards.h>
#include <ds_jit/extension/half_limits.h>
#include <ds_jit/extension/parallel.h>

#ifdef __CUDACC__
#include <ds_jit/extension/device_atomics.h>
#endif

// Sources rely on torch's headers to include these.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <complex>
#include <deque>
#include <functional>
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>
