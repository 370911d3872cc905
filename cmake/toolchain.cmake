# Chooses the compiler and the libraries. Included before project().

set(DS_JIT_TOOLCHAIN "" CACHE STRING
    "Empty to fetch the pinned toolchain, the folder of a copy of it, or 'system'")
option(DS_JIT_MINGW "Cross-build for Windows" OFF)

if(DS_JIT_TOOLCHAIN STREQUAL "system")
  return()
endif()

function(fetch_toolchain name result)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_SOURCE_DIR}/tools/toolchain.py" ${name}
    OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Could not fetch the ${name} toolchain from conda-forge. To build "
                        "offline, pass pip `-C cmake.define.DS_JIT_TOOLCHAIN=FOLDER` with a copy "
                        "of the toolchain that another build left in its cache folder, ds_jit-build.")
  endif()
  set(${result} "${prefix}" PARENT_SCOPE)
endfunction()

if(DS_JIT_TOOLCHAIN)
  set(toolchain "${DS_JIT_TOOLCHAIN}")
else()
  fetch_toolchain(native toolchain)
endif()

if(DS_JIT_MINGW)
  fetch_toolchain(mingw mingw)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_C_COMPILER "${mingw}/bin/x86_64-w64-mingw32-gcc")
  set(CMAKE_CXX_COMPILER "${mingw}/bin/x86_64-w64-mingw32-g++")
  return()
endif()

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
