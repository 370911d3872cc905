# Under the driver's own name, so that the product's dlopen finds it in the test program.
add_library(stand_in_driver SHARED stand_in_driver.cpp)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                                 CXX_VISIBILITY_PRESET default)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.cpp)
add_executable(core_tests main.cpp ${test_sources})
target_link_libraries(core_tests PRIVATE core stand_in_driver)
target_compile_definitions(core_tests PRIVATE CLANG_EXECUTABLE="$<TARGET_FILE:ds-jit-clang>"
                                              NVRTC_EXECUTABLE="$<TARGET_FILE:ds-jit-nvrtc>"
                                              STOCK_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang"
                                              FIXTURES="${CMAKE_SOURCE_DIR}/tests/fixtures")
target_compile_options(core_tests PRIVATE -O0)
add_dependencies(core_tests ds-jit-clang ds-jit-nvrtc)

foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  add_test(NAME ${name} COMMAND core_tests "--source-file=*/${name}.cpp")
  # doctest calls a filter that matches nothing a success.
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()
