# Script: writes every file under SOURCE_DIR to OUTPUT as {path, text} initialisers.

file(GLOB_RECURSE paths RELATIVE "${SOURCE_DIR}" "${SOURCE_DIR}/*.h" "${SOURCE_DIR}/*.cpp"
     "${SOURCE_DIR}/*.cu")
set(initialisers "")
foreach(path IN LISTS paths)
  file(READ "${SOURCE_DIR}/${path}" text)
  string(APPEND initialisers "{\"kernels_src/${path}\", R\"ds_jit_file(${text})ds_jit_file\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "${initialisers}")
