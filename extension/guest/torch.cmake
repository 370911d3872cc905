# torch's headers, and its part of the support library.

set(DS_JIT_TORCH_WHEEL "" CACHE FILEPATH "Empty to fetch the pinned wheel of torch, or a copy of it")

file(GLOB generator CONFIGURE_DEPENDS "${CMAKE_SOURCE_DIR}/tools/torch_headers/*.py")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator})
# Each of these replaces the header of its name, so a new one must run the generator again.
file(GLOB_RECURSE replacements CONFIGURE_DEPENDS "${guest}/include/ATen/*" "${guest}/include/c10/*"
     "${guest}/include/torch/*")
execute_process(
  COMMAND "${Python_EXECUTABLE}" -B -m torch_headers "${guest}/include" "${generated_headers}"
          "--wheel=${DS_JIT_TORCH_WHEEL}"
  WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}/tools" COMMAND_ERROR_IS_FATAL ANY)
set(torch_flags -isystem "${generated_headers}" -DNDEBUG -DUSE_CUDA)

function(add_torch_unit name)
  add_support_unit(own_torch_${name} "${support}/torch" "${ARGN}" ${own_cxx_flags} ${torch_flags})
endfunction()

add_torch_unit(calls casters operators direct_calls tensor)
add_torch_unit(others autograd c10 checks context errors factories gpus ivalue library printing)
add_torch_unit(stable stable_library stable_tensors stable_gpus)
