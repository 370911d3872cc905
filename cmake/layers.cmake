# add_layer(NAME FOLDERS ... [USES ...] [OBJECT] [PYTHON]) makes one library of some folders.
#
# No target sees the repository's root. Each layer has an include directory that holds only links to
# its own folders, and hands that on to the layers that use it. An include against the arrows
# therefore finds no file. On Windows only an administrator may make links, so a build there sees
# the root.

if(WIN32)
  set(other_system _posix)
else()
  set(other_system _windows)
endif()

function(add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "OBJECT;PYTHON" "" "FOLDERS;USES")
  set(view "${CMAKE_BINARY_DIR}/layers/${name}")
  if(CMAKE_HOST_WIN32)
    set(view "${CMAKE_SOURCE_DIR}")
  endif()
  set(sources "")
  foreach(folder IN LISTS layer_FOLDERS)
    if(NOT EXISTS "${CMAKE_SOURCE_DIR}/${folder}")
      continue()  # A family may have no kernels.
    endif()
    cmake_path(GET folder PARENT_PATH parent)
    if(NOT CMAKE_HOST_WIN32 AND NOT parent IN_LIST layer_FOLDERS)
      file(MAKE_DIRECTORY "${view}/${parent}")
      file(CREATE_LINK "${CMAKE_SOURCE_DIR}/${folder}" "${view}/${folder}" SYMBOLIC)
    endif()
    if(NOT folder MATCHES "^kernels_src/")
      file(GLOB found CONFIGURE_DEPENDS "${CMAKE_SOURCE_DIR}/${folder}/*.cpp")
      list(APPEND sources ${found})
    endif()
  endforeach()
  list(FILTER sources EXCLUDE REGEX "${other_system}\\.cpp$")

  # Nothing refers to an op's binding, so a linker would leave it out of an archive.
  if(layer_OBJECT)
    add_library(${name} OBJECT ${sources})
  else()
    add_library(${name} STATIC ${sources})
  endif()
  target_include_directories(${name} PUBLIC "${view}")
  target_link_libraries(${name} PUBLIC third_party_headers ${layer_USES})
  if(layer_PYTHON)
    target_link_libraries(${name} PUBLIC python_module)
    compile_as_one_unit(${name} python_headers)
  else()
    compile_as_one_unit(${name} standard_headers)
  endif()
endfunction()

# Most of a file's time would go into headers, so a target is one unit on precompiled ones. Private
# names must therefore differ between its files.
function(compile_as_one_unit target precompiled)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_precompile_headers(${target} REUSE_FROM ${precompiled})
endfunction()

function(add_precompiled_headers name)
  file(CONFIGURE OUTPUT generated/${name}.cpp CONTENT "")
  add_library(${name} OBJECT "${CMAKE_BINARY_DIR}/generated/${name}.cpp")
  target_link_libraries(${name} PRIVATE third_party_headers)
  target_precompile_headers(${name} PRIVATE <algorithm> <chrono> <deque> <filesystem> <format>
    <functional> <map> <memory> <mutex> <optional> <random> <set> <span> <string> <thread> <variant>
    <vector> ${ARGN})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()
