# The C++ tests. `cpp_tests` builds them, and ctest runs them.

include_directories("${CMAKE_SOURCE_DIR}")

# Under the real library's name, so that the product's dlopen finds it in the test program.
function(add_stand_in name library version)
  add_library(${name} SHARED support/${name}.cpp)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${version}
                                           CXX_VISIBILITY_PRESET default)
endfunction()
add_stand_in(stand_in_driver cuda 1)
target_sources(stand_in_driver PRIVATE support/stand_in_for_triton.cpp)
target_link_libraries(stand_in_driver PRIVATE third_party_headers)
add_stand_in(stand_in_cublas cublas 13)
add_stand_in(stand_in_runtime cudart 12)
target_link_options(stand_in_runtime PRIVATE LINKER:-Bsymbolic)  # torch loads the real one.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import sysconfig; print(sysconfig.get_path('purelib'), end='')"
  OUTPUT_VARIABLE site_packages COMMAND_ERROR_IS_FATAL ANY)
target_include_directories(stand_in_runtime SYSTEM PRIVATE
  "${site_packages}/nvidia/cuda_runtime/include" "${site_packages}/nvidia/cuda_nvcc/include")

add_library(doctest_main OBJECT support/main.cpp)
target_link_libraries(doctest_main PUBLIC third_party_headers)
target_compile_options(doctest_main PUBLIC -O0)

file(GLOB core_sources CONFIGURE_DEPENDS core/test_*.cpp)
file(GLOB op_sources CONFIGURE_DEPENDS support/op_test.cpp ops/test_*.cpp ops/*/test_*.cpp)
list(FILTER op_sources EXCLUDE REGEX /ops/storage/)
add_executable(runtime_tests ${core_sources} ${op_sources})
target_link_libraries(runtime_tests PRIVATE doctest_main ${families} stand_in_driver stand_in_cublas)
# The ops' tests are one unit, since most of each file's time would go into the same headers.
set_target_properties(runtime_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${op_sources} PROPERTIES UNITY_GROUP ops)
# doctest would name cases after their lines, which repeat within that unit.
target_compile_options(runtime_tests PRIVATE -DDOCTEST_COUNTER=__COUNTER__ -Wno-c2y-extensions)
target_compile_definitions(runtime_tests PRIVATE CLANG_EXECUTABLE="$<TARGET_FILE:ds-jit-clang>"
                                                 NVRTC_EXECUTABLE="$<TARGET_FILE:ds-jit-nvrtc>"
                                                 STOCK_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang"
                                                 FIXTURES="${CMAKE_SOURCE_DIR}/tests/fixtures"
                                                 REPOSITORY="${CMAKE_SOURCE_DIR}"
                                                 OP_CACHE="${CMAKE_CURRENT_BINARY_DIR}/op_cache")
add_dependencies(runtime_tests ds-jit-clang ds-jit-nvrtc)

function(add_runtime_test name)
  add_test(NAME ${name} COMMAND runtime_tests ${ARGN})
  # doctest calls a filter that matches nothing a success.
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

foreach(source IN LISTS core_sources)
  cmake_path(GET source STEM name)
  add_runtime_test(${name} "--source-file=*/${name}.cpp")
endforeach()
# One process, so that the only named suite comes last and sees what all the others launched.
add_runtime_test(test_ops "--source-file=*/tests/ops/*" --order-by=suite)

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

add_custom_target(cpp_tests DEPENDS runtime_tests storage_tests nvidia_header_tests)
add_subdirectory(fuzz)
add_subdirectory(layers)
add_subdirectory(nvidia_headers)
