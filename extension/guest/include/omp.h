#pragma once

#include <ds_jit/extension/openmp.h>
