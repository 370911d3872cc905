# Script for the installation: writes the hash of all that ds_jit adds to an extension's binaries,
# which is a part of their keys. That is the headers in `library`, and the code in the folders
# of `compiler`.

set(hashes "")
foreach(folder "${library}/include" "${library}/cxx" "${library}/c" "${library}/cuda" ${compiler})
  file(GLOB_RECURSE names RELATIVE "${folder}" "${folder}/*")
  foreach(name IN LISTS names)
    file(MD5 "${folder}/${name}" hash)
    string(APPEND hashes "${name} ${hash}\n")
  endforeach()
endforeach()
string(MD5 digest "${hashes}")
file(WRITE "${library}/digest" "${digest}")
