// CUDA 12's, and the types that the cuBLAS of a torch for CUDA 13 expects to find there.
#pragma once

#include_next <library_types.h>

enum cudaEmulationStrategy : int;
enum cudaEmulationMantissaControl : int;
enum cudaEmulationSpecialValuesSupport : int;
