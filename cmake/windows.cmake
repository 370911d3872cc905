# Cross-building for Windows. Defines `python_module` and `sqlite` from a conda-forge win-64 Python.

set(DS_JIT_WINDOWS_PYTHON 3.12 CACHE STRING "The Python for which to build the Windows module")
fetch_toolchain(windows-python${DS_JIT_WINDOWS_PYTHON} windows_python)
string(REPLACE "." "" python_digits ${DS_JIT_WINDOWS_PYTHON})
set(python_module_suffix .cp${python_digits}-win_amd64.pyd)
set(python_headers "${windows_python}/include")

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import pybind11; print(pybind11.get_include(), end='')"
  OUTPUT_VARIABLE pybind11_headers COMMAND_ERROR_IS_FATAL ANY)
add_library(python_module INTERFACE)
target_include_directories(python_module SYSTEM INTERFACE "${pybind11_headers}"
                                                          "${python_headers}")
target_compile_definitions(python_module INTERFACE MS_WIN64=)
target_link_libraries(python_module INTERFACE "${windows_python}/libs/python${python_digits}.lib")

# A private name keeps our SQLite apart from the one Python loads. It takes a new import library.
set(private_sqlite "${CMAKE_BINARY_DIR}/ds_jit_sqlite")
file(COPY_FILE "${windows_python}/Library/bin/sqlite3.dll" "${private_sqlite}.dll" ONLY_IF_DIFFERENT)
file(READ "${windows_python}/Library/include/sqlite3.h" sqlite_header)
string(REGEX MATCHALL "sqlite3_[a-z0-9_]+" sqlite_names "${sqlite_header}")
list(REMOVE_DUPLICATES sqlite_names)
list(JOIN sqlite_names "\n" sqlite_names)
file(WRITE "${private_sqlite}.def" "EXPORTS\n${sqlite_names}\n")
execute_process(
  COMMAND "${toolchain}/bin/llvm-dlltool" -m i386:x86-64 -D ds_jit_sqlite.dll
          -d "${private_sqlite}.def" -l "${private_sqlite}.a" COMMAND_ERROR_IS_FATAL ANY)
add_library(sqlite INTERFACE)
target_link_libraries(sqlite INTERFACE "${private_sqlite}.a")
install(FILES "${private_sqlite}.dll" DESTINATION ds_jit)
