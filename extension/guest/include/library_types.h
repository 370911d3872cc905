// CUDA 12's, and the types that the libraries of a torch for CUDA 13 expect to find there.
#pragma once

#include_next <library_types.h>

enum cudaEmulationStrategy_t : int;
using cudaEmulationStrategy = cudaEmulationStrategy_t;
enum cudaEmulationMantissaControl_t : int;
using cudaEmulationMantissaControl = cudaEmulationMantissaControl_t;
enum cudaEmulationSpecialValuesSupport_t : int;
using cudaEmulationSpecialValuesSupport = cudaEmulationSpecialValuesSupport_t;
