# Checks our declarations of NVIDIA's libraries against the headers in NVIDIA's wheels, which the
# `test` group of pyproject.toml installs.

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c [[
import pathlib, sys
print(*(found for entry in sys.path for found in pathlib.Path(entry).glob("nvidia/cu[0-9]*/include")), sep=";")
]]
  OUTPUT_VARIABLE nvidia_includes OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

add_executable(nvidia_header_tests test_declarations.cpp)
target_include_directories(nvidia_header_tests SYSTEM PRIVATE ${nvidia_includes})
target_link_libraries(nvidia_header_tests PRIVATE doctest_main)
target_compile_definitions(nvidia_header_tests PRIVATE REPOSITORY="${CMAKE_SOURCE_DIR}")
add_test(NAME test_declarations COMMAND nvidia_header_tests)
