# Makes ziglang's Clang the compiler for Windows, with MinGW's ABI, on Windows and on Linux alike.

set(CMAKE_C_COMPILER "${zig}" cc)
set(CMAKE_CXX_COMPILER "${zig}" c++)
set(CMAKE_AR "${zig}")
set(CMAKE_RC_COMPILER "${zig}")  # CMake insists on one.
set(CMAKE_STRIP "")  # The linker strips.
foreach(language C CXX)
  # zig's default CPU is this machine's. Windows promises no red zone, which Clang would use in
  # functions with the kernels' convention.
  set(CMAKE_${language}_FLAGS_INIT "--target=x86_64-windows-gnu -march=x86_64 -mno-red-zone -g0")
endforeach()

# CMake's checks must not link: zig would build its C and C++ libraries for each, for minutes.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_FLAGS "${CMAKE_C_FLAGS_INIT} -c")
set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_INIT} -c")
set(CMAKE_USER_MAKE_RULES_OVERRIDE "${CMAKE_CURRENT_LIST_DIR}/zig_rules.cmake")
