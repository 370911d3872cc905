# The cache's sources again, instrumented. SQLite is not.
file(GLOB cache_sources CONFIGURE_DEPENDS "${CMAKE_SOURCE_DIR}/cache/*.cpp")
add_executable(fuzz_reader fuzz_reader.cpp ${cache_sources})
target_link_libraries(fuzz_reader PRIVATE platform sqlite)
target_compile_options(fuzz_reader PRIVATE -g -fsanitize=fuzzer,address,undefined
                                           -fno-sanitize-recover=all)
target_link_options(fuzz_reader PRIVATE -fsanitize=fuzzer,address,undefined)
target_compile_definitions(fuzz_reader PRIVATE FIXTURES="${CMAKE_SOURCE_DIR}/tests/fixtures")
# The instrumented copies would have every linter read these files twice.
set_target_properties(fuzz_reader PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
