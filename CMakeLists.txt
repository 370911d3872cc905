cmake_minimum_required(VERSION 3.25)
include(cmake/toolchain.cmake)
project(ds_jit LANGUAGES C CXX)

option(DS_JIT_DEVELOP "Define the C++ tests too, and treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${DS_JIT_DEVELOP})
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

add_precompiled_headers(standard_headers)
add_precompiled_headers(python_headers <pybind11/pybind11.h> <pybind11/stl.h>)
target_link_libraries(python_headers PRIVATE python_module)

# The loader, which knows no op.
add_layer(base FOLDERS base)
add_layer(platform FOLDERS platform USES base ${system_libraries})
add_layer(cache FOLDERS cache USES platform sqlite)
add_layer(jit FOLDERS jit USES platform)
add_layer(cuda_driver FOLDERS runtime/cuda USES jit)
add_layer(cpu_linker FOLDERS runtime/cpu USES jit ${linker_libraries})
add_layer(loader FOLDERS runtime/loader USES cache cuda_driver cpu_linker)
add_layer(launch FOLDERS runtime/launch USES loader)
add_layer(op_support FOLDERS runtime/op_support kernels_src/common USES launch)

# Extensions, of which nothing above knows.
add_layer(extension FOLDERS extension extension/compile extension/load USES loader)

add_layer(core_bindings OBJECT PYTHON FOLDERS python/bindings/core USES op_support)
add_layer(torch_bindings OBJECT PYTHON FOLDERS python/bindings/torch USES core_bindings)
add_layer(extension_bindings OBJECT PYTHON FOLDERS python/bindings/extension
          USES extension torch_bindings)
set(bindings core_bindings torch_bindings extension_bindings)

# A family of ops has a folder of its name in each tree. Further arguments are families that it uses.
macro(add_family name)
  add_layer(${name} FOLDERS runtime/ops/${name} kernels_src/ops/${name} USES op_support ${ARGN})
  add_layer(${name}_bindings OBJECT PYTHON FOLDERS python/bindings/ops/${name}
            USES ${name} torch_bindings)
  list(APPEND families ${name})
  list(APPEND bindings ${name}_bindings)
endmacro()

add_family(optimizers)
add_family(quantization)
add_family(inference quantization)
add_family(generation inference)
add_family(evoformer)
add_family(ragged inference)
add_family(random_ltd)
add_family(storage)
add_family(collectives)

# The kernels' sources are embedded as text. The host also compiles some of <ds_jit/...> itself.
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS kernels_src/*)
set(embedded_kernels "${CMAKE_BINARY_DIR}/generated/kernel_files.inc")
add_custom_command(
  OUTPUT "${embedded_kernels}"
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE_DIR=${CMAKE_SOURCE_DIR}/kernels_src"
          "-DOUTPUT=${embedded_kernels}" -P "${CMAKE_SOURCE_DIR}/cmake/embed_kernels.cmake"
  DEPENDS ${kernel_files} cmake/embed_kernels.cmake)
target_sources(jit PRIVATE "${embedded_kernels}")
target_include_directories(jit PUBLIC kernels_src/include PRIVATE "${CMAKE_BINARY_DIR}/generated")

# These stay out of their layers' units, so that the compilers' executables link neither spdlog nor
# the kernels, and an edit to a kernel compiles one small file.
set_source_files_properties(platform/log.cpp jit/kernel_files.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(ds-jit-nvrtc jit/nvrtc_executable/main.cpp)
target_link_libraries(ds-jit-nvrtc PRIVATE jit)
target_link_options(ds-jit-nvrtc PRIVATE -s)

add_library(_core MODULE python/bindings/module.cpp)
target_link_libraries(_core PRIVATE ${bindings})
target_precompile_headers(_core REUSE_FROM python_headers)
set_target_properties(_core PROPERTIES PREFIX "" SUFFIX ${python_module_suffix} DEFINE_SYMBOL "")
install(TARGETS _core ds-jit-nvrtc DESTINATION ds_jit)

include(extension/guest/library.cmake)

if(WIN32)
  target_link_options(_core PRIVATE -s)
  return()
endif()

target_link_options(_core PRIVATE -s "LINKER:--version-script=${CMAKE_SOURCE_DIR}/cmake/exports.map")
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)

add_executable(ds-jit-clang jit/clang_executable/main.cpp jit/clang_executable/argument_order.cpp)
target_link_libraries(ds-jit-clang PRIVATE jit clang_libraries)
# The names hold the parameters' types, so the link fails if a release of Clang changes them.
set(method _ZN5clang7CodeGen15CodeGenFunction)
string(CONCAT emit_arguments ${method} 12EmitCallArgsERNS0_11CallArgListENS1_16PrototypeWrapperE
  N4llvm14iterator_rangeINS_4Stmt12CastIteratorINS_4ExprEKPKS9_KPKS7_EEEE
  NS1_14AbstractCalleeEjNS1_15EvaluationOrderE)
string(CONCAT emit_operator ${method} 29EmitCXXOperatorMemberCallExprEPKNS_19CXXOperatorCallExprE
  PKNS_13CXXMethodDeclENS0_15ReturnValueSlotEPPN4llvm8CallBaseE)
set(emit_builtin ${method}15EmitBuiltinExprENS_10GlobalDeclEjPKNS_8CallExprENS0_15ReturnValueSlotE)
target_compile_definitions(ds-jit-clang PRIVATE
  EMIT_ARGUMENTS="${emit_arguments}" EMIT_OPERATOR="${emit_operator}" EMIT_BUILTIN="${emit_builtin}"
  EMIT_EXPRESSION="${method}17EmitAnyExprToTempEPKNS_4ExprE")
target_link_options(ds-jit-clang PRIVATE
  LINKER:--wrap=${emit_arguments},--wrap=${emit_operator},--wrap=${emit_builtin})
# Without relocations it starts in half the time; with folded functions it fits a 50 MB wheel.
set_target_properties(ds-jit-clang PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_link_options(ds-jit-clang PRIVATE -s -no-pie -fuse-ld=lld LINKER:--icf=all)
install(TARGETS ds-jit-clang DESTINATION ds_jit)

if(DS_JIT_DEVELOP)
  enable_testing()
  add_subdirectory(tests EXCLUDE_FROM_ALL)
  add_executable(cache_scale EXCLUDE_FROM_ALL benchmarks/cache_scale.cpp)
  target_link_libraries(cache_scale PRIVATE loader)
endif()
