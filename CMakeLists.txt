cmake_minimum_required(VERSION 3.25)
include(cmake/toolchain.cmake)
project(ds_jit LANGUAGES C CXX)

option(DS_JIT_DEVELOP "Build the C++ tests too, and treat warnings as errors" OFF)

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
include_directories(. kernels_src kernels_src/include)
include(cmake/dependencies.cmake)

# Most of a file's time goes into <format> and pybind11, so a folder compiles as one unit. Private
# names must therefore differ between the files of a folder.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# The core: everything but Python and the compilers' executables.
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS kernels_src/*)
set(embedded_kernels "${CMAKE_BINARY_DIR}/generated/kernel_files.inc")
add_custom_command(
  OUTPUT "${embedded_kernels}"
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE_DIR=${CMAKE_SOURCE_DIR}/kernels_src"
          "-DOUTPUT=${embedded_kernels}" -P "${CMAKE_SOURCE_DIR}/cmake/embed_kernels.cmake"
  DEPENDS ${kernel_files} cmake/embed_kernels.cmake)

file(GLOB core_sources CONFIGURE_DEPENDS
     base/*.cpp cache/*.cpp jit/*.cpp runtime/*.cpp runtime/*/*.cpp)
if(WIN32)
  set(system windows)
  list(FILTER core_sources EXCLUDE REGEX "/cpu_linker.cpp$")
else()
  set(system posix)
  list(FILTER core_sources EXCLUDE REGEX "_windows.cpp$")
endif()
add_library(core STATIC ${core_sources} platform/${system}.cpp platform/raw_io_${system}.cpp
                        "${embedded_kernels}")
compile_by_folder(core ${core_sources})
target_include_directories(core PRIVATE "${CMAKE_BINARY_DIR}/generated")
target_link_libraries(core PUBLIC third_party_headers)

add_executable(ds-jit-nvrtc jit/nvrtc_executable/main.cpp)
target_link_libraries(ds-jit-nvrtc PRIVATE core)
target_link_options(ds-jit-nvrtc PRIVATE -s)
install(TARGETS ds-jit-nvrtc DESTINATION ds_jit)

file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS python/bindings/*.cpp)
if(DS_JIT_MINGW)
  target_compile_options(core PUBLIC -Wno-dangling-reference)  # GCC guesses, and wrongly.
  target_link_options(ds-jit-nvrtc PRIVATE -static)
  add_library(_core MODULE ${binding_sources})
  compile_by_folder(_core ${binding_sources})
  target_link_libraries(_core PRIVATE core sqlite python_module)
  target_link_options(_core PRIVATE -static -s)
  set_target_properties(_core PROPERTIES PREFIX "" SUFFIX .cp${python_digits}-win_amd64.pyd)
  install(TARGETS _core DESTINATION ds_jit)
  return()
endif()
target_link_libraries(core PRIVATE sqlite LLVMOrcJIT ${CMAKE_DL_LIBS})

add_executable(ds-jit-clang jit/clang_executable/main.cpp platform/${system}.cpp)
target_link_libraries(ds-jit-clang PRIVATE third_party_headers clang_libraries)
# Without relocations it starts in half the time; with folded functions it fits a 50 MB wheel.
set_target_properties(ds-jit-clang PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_link_options(ds-jit-clang PRIVATE -s -no-pie -fuse-ld=lld LINKER:--icf=all)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
compile_by_folder(_core ${binding_sources})
target_link_libraries(_core PRIVATE core)
target_link_options(_core PRIVATE "LINKER:--version-script=${CMAKE_SOURCE_DIR}/cmake/exports.map")
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS _core ds-jit-clang DESTINATION ds_jit)

if(DS_JIT_DEVELOP)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/storage)
  add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
  add_executable(cache_scale EXCLUDE_FROM_ALL benchmarks/cache_scale.cpp)
  target_link_libraries(cache_scale PRIVATE core)
endif()
