# Shows that an include against the arrows finds no file. Only the preprocessor runs, with the
# include directories that the layer is built with.

if(CMAKE_SYSROOT)
  set(sysroot "--sysroot=${CMAKE_SYSROOT}")
endif()

# The layer that may include the header shows that nothing else stops the other.
function(add_include_tests header allowed refused)
  string(MAKE_C_IDENTIFIER "${header}" stem)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "#include \"${header}\"\n")
  foreach(layer ${allowed} ${refused})
    set(folders "$<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>")
    add_test(NAME include_${stem}_from_${layer} COMMAND_EXPAND_LISTS
             COMMAND "${CMAKE_CXX_COMPILER}" ${sysroot} -std=c++20 "-I$<JOIN:${folders},;-I>" -MM
                     -MF "${stem}_from_${layer}.d" "${source}")
  endforeach()
  set_tests_properties(include_${stem}_from_${refused} PROPERTIES
                       PASS_REGULAR_EXPRESSION "${header}(' file not found|: No such file)")
endfunction()

add_include_tests(jit/target.h loader cache)
add_include_tests(cache/entry.h loader jit)
add_include_tests(extension/abi.h extension loader)
add_include_tests(runtime/ops/quantization/ops.h inference random_ltd)
add_include_tests(kernels_src/ops/inference/arguments.h inference quantization)
add_include_tests(kernels_src/ops/optimizers/step.h optimizers op_support)
