// All that a kernel includes. The same text compiles for the GPU and the CPU.
#pragma once

#include <ds_jit/detail/basics.h>
#include <ds_jit/detail/index.h>
#include <ds_jit/detail/print.h>
#include <ds_jit/detail/team.h>
#include <ds_jit/detail/view.h>
