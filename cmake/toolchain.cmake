# Chooses the compiler and the libraries. Included before project().

set(DS_JIT_TOOLCHAIN "" CACHE STRING
    "Empty to fetch the pinned toolchain, the folder of a copy of it, or 'system'")
set(DS_JIT_WINDOWS_PYTHON "" CACHE STRING "To build for Windows on Linux, a version such as 3.12")

# Runs Python, which prints a path.
function(python_path result)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -B -X utf8 ${ARGN} OUTPUT_VARIABLE path ENCODING UTF-8
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(SET path NORMALIZE "${path}")
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

function(fetch_toolchain name)
  if(DS_JIT_TOOLCHAIN)
    cmake_path(SET folder NORMALIZE "${DS_JIT_TOOLCHAIN}")
  else()
    message(STATUS "The toolchain comes from conda-forge. To build offline, pass pip "
                   "`-C cmake.define.DS_JIT_TOOLCHAIN=FOLDER` with a copy of the ${name} toolchain "
                   "that another build left in its cache folder, ds_jit-build.")
    python_path(folder "${CMAKE_SOURCE_DIR}/tools/toolchain.py" ${name})
  endif()
  set(toolchain "${folder}" PARENT_SCOPE)
endfunction()

python_path(ziglang -c "import ziglang\nprint(ziglang.__path__[0])")

if(CMAKE_HOST_WIN32)
  # The module's suffix also tells of ARM64, 32 bits and free threading.
  python_path(suffix -c "from importlib import machinery\nprint(machinery.EXTENSION_SUFFIXES[0])")
  if(NOT suffix MATCHES "^\\.cp3(1[0-4])-win_amd64")
    message(FATAL_ERROR "On Windows, ds_jit needs CPython 3.10 to 3.14 for x86-64, with the GIL. "
                        "This Python's modules end in ${suffix}.")
  endif()
  set(DS_JIT_WINDOWS_PYTHON 3.${CMAKE_MATCH_1})
  set(zig "${ziglang}/zig.exe")
elseif(DS_JIT_WINDOWS_PYTHON)
  set(CMAKE_SYSTEM_NAME Windows)
  set(zig "${ziglang}/zig")
endif()

if(DS_JIT_WINDOWS_PYTHON)
  fetch_toolchain(windows${DS_JIT_WINDOWS_PYTHON})
  include(cmake/zig.cmake)
  return()
endif()

if(DS_JIT_TOOLCHAIN STREQUAL "system")
  return()
endif()

fetch_toolchain(native)
set(CMAKE_C_COMPILER "${toolchain}/bin/clang")
set(CMAKE_CXX_COMPILER "${toolchain}/bin/clang++")
set(CMAKE_SYSROOT "${toolchain}/x86_64-conda-linux-gnu/sysroot")
list(PREPEND CMAKE_PREFIX_PATH "${toolchain}")
# conda's default configuration would write the toolchain's folder into every binary's run path.
set(CMAKE_C_FLAGS_INIT --no-default-config)
set(CMAKE_CXX_FLAGS_INIT --no-default-config)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -static-libstdc++ -static-libgcc")
endforeach()
