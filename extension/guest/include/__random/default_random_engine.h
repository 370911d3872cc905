// The engine that GCC chooses.
#pragma once

#include <__random/linear_congruential_engine.h>

_LIBCPP_BEGIN_NAMESPACE_STD

using default_random_engine = minstd_rand0;

_LIBCPP_END_NAMESPACE_STD
