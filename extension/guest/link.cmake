# Links the two halves of the library. support.o is loaded at every start, so it has only what
# ds_jit's own code and the usual extension need. extras.o has the rest, and is loaded on demand.

include("${OBJECTS}")  # It sets `required`, `optional`, `usual_symbols` and `linker`.
# They are in the working directory, and their whole paths would overflow Windows's command line.
list(TRANSFORM required REPLACE ".*/" "")
list(TRANSFORM optional REPLACE ".*/" "")
set(link ${linker} -r --force-group-allocation --discard-locals -T "${SECTIONS}")
list(TRANSFORM usual_symbols PREPEND --undefined=)
execute_process(
  COMMAND ${link} --trace ${usual_symbols} ${required} --start-lib ${optional} --end-lib -o support.o
  OUTPUT_VARIABLE taken COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" taken "${taken}")
list(REMOVE_ITEM optional ${taken})
execute_process(COMMAND ${link} ${optional} -o extras.o COMMAND_ERROR_IS_FATAL ANY)
