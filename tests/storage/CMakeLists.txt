# The storage sources again, under ThreadSanitizer.
file(GLOB storage_sources CONFIGURE_DEPENDS "${CMAKE_SOURCE_DIR}/runtime/storage/*.cpp")
add_library(storage_with_tsan OBJECT ${storage_sources} "${CMAKE_SOURCE_DIR}/platform/raw_io_posix.cpp")
compile_by_folder(storage_with_tsan ${storage_sources})
target_compile_options(storage_with_tsan PUBLIC -O1 -g -fsanitize=thread)
target_link_libraries(storage_with_tsan PUBLIC core)
# The instrumented copies would have every linter read these files twice.
set_target_properties(storage_with_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(storage_tests test_transfers.cpp)
target_link_libraries(storage_tests PRIVATE storage_with_tsan)
target_link_options(storage_tests PRIVATE -fsanitize=thread)
add_test(NAME test_transfers COMMAND storage_tests)
