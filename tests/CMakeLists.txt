# The C++ tests. `cpp_tests` builds them, and ctest runs each file as one test.

include_directories("${CMAKE_SOURCE_DIR}")

# Under the driver's own name, so that the product's dlopen finds it in the test program.
add_library(stand_in_driver SHARED support/stand_in_driver.cpp)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                                 CXX_VISIBILITY_PRESET default)

file(GLOB test_sources CONFIGURE_DEPENDS core/test_*.cpp ops/*/test_*.cpp)
list(FILTER test_sources EXCLUDE REGEX /ops/storage/)
add_executable(runtime_tests support/main.cpp ${test_sources})
target_link_libraries(runtime_tests PRIVATE ${families} stand_in_driver)
target_compile_definitions(runtime_tests PRIVATE CLANG_EXECUTABLE="$<TARGET_FILE:ds-jit-clang>"
                                                 NVRTC_EXECUTABLE="$<TARGET_FILE:ds-jit-nvrtc>"
                                                 STOCK_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang"
                                                 FIXTURES="${CMAKE_SOURCE_DIR}/tests/fixtures")
target_compile_options(runtime_tests PRIVATE -O0)
add_dependencies(runtime_tests ds-jit-clang ds-jit-nvrtc)

foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  add_test(NAME ${name} COMMAND runtime_tests "--source-file=*/${name}.cpp")
  # doctest calls a filter that matches nothing a success.
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

# The storage sources again, under ThreadSanitizer.
file(GLOB storage_sources CONFIGURE_DEPENDS "${CMAKE_SOURCE_DIR}/runtime/ops/storage/*.cpp")
add_library(storage_with_tsan OBJECT ${storage_sources})
target_compile_options(storage_with_tsan PUBLIC -O1 -g -fsanitize=thread)
target_link_libraries(storage_with_tsan PUBLIC op_support)
# The instrumented copies would have every linter read these files twice.
set_target_properties(storage_with_tsan PROPERTIES UNITY_BUILD ON EXPORT_COMPILE_COMMANDS OFF)

add_executable(storage_tests ops/storage/test_transfers.cpp)
target_link_libraries(storage_tests PRIVATE storage_with_tsan)
target_link_options(storage_tests PRIVATE -fsanitize=thread)
add_test(NAME test_transfers COMMAND storage_tests)

add_custom_target(cpp_tests DEPENDS runtime_tests storage_tests)
add_subdirectory(fuzz)
