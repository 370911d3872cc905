# The libraries of a build for Windows. They all come from the toolchain's folder, Python's too,
# so that a build on Windows and one on Linux are the same.

# Only headers are used, so the Linux packages' serve, once LLVM's stop claiming Unix.
file(READ "${toolchain}/include/llvm/Config/llvm-config.h" llvm_config)
string(REGEX REPLACE "#define LLVM_ON_UNIX[^\n]*" "" llvm_config "${llvm_config}")
file(GENERATE OUTPUT generated/llvm/Config/llvm-config.h CONTENT "${llvm_config}")
set(third_party_folders "${CMAKE_BINARY_DIR}/generated" "${toolchain}/include")
target_include_directories(third_party_headers SYSTEM INTERFACE ${third_party_folders})
target_compile_definitions(third_party_headers INTERFACE LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING
                           SPDLOG_UTF8_TO_WCHAR_CONSOLE SPDLOG_WCHAR_TO_UTF8_SUPPORT)
add_compile_options(-fomit-frame-pointer)  # zig keeps them by default.
set(system_libraries api-ms-win-core-synch-l1-2-0)  # For WaitOnAddress.

string(REPLACE "." "" python_digits ${DS_JIT_WINDOWS_PYTHON})
set(python_module_suffix .cp${python_digits}-win_amd64.pyd)
set(python_headers "${toolchain}/python/include")
python_path(pybind11_headers -c "import pybind11\nprint(pybind11.get_include())")
add_library(python_module INTERFACE)
target_include_directories(python_module SYSTEM INTERFACE "${pybind11_headers}" "${python_headers}")
target_compile_definitions(python_module INTERFACE MS_WIN64=)
target_link_libraries(python_module INTERFACE "${toolchain}/python/libs/python${python_digits}.lib")

# A private name keeps our SQLite apart from the one Python loads. It takes a new import library.
set(private_sqlite "${CMAKE_BINARY_DIR}/ds_jit_sqlite")
file(COPY_FILE "${toolchain}/Library/bin/sqlite3.dll" "${private_sqlite}.dll" ONLY_IF_DIFFERENT)
file(READ "${toolchain}/Library/include/sqlite3.h" sqlite_header)
string(REGEX MATCHALL "sqlite3_[a-z0-9_]+" sqlite_names "${sqlite_header}")
list(REMOVE_DUPLICATES sqlite_names)
list(JOIN sqlite_names "\n" sqlite_names)
file(WRITE "${private_sqlite}.def" "EXPORTS\n${sqlite_names}\n")
execute_process(
  COMMAND "${zig}" dlltool -m i386:x86-64 -D ds_jit_sqlite.dll -d "${private_sqlite}.def"
          -l "${private_sqlite}.a" COMMAND_ERROR_IS_FATAL ANY)
add_library(sqlite INTERFACE)
target_include_directories(sqlite SYSTEM INTERFACE "${toolchain}/Library/include")
target_link_libraries(sqlite INTERFACE "${private_sqlite}.a")
install(FILES "${private_sqlite}.dll" DESTINATION ds_jit)

if(DS_JIT_DEVELOP)
  include(cmake/windows_tidy.cmake)
endif()
