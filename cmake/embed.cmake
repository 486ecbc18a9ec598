# Joins FILES into one OpenCL program, and writes it to OUTPUT as the C definition of NAME_source.
# Includes are blanked, and each file keeps its name and line numbers for the compiler's log.
foreach(file ${FILES})
  file(READ ${file} text)
  string(REGEX REPLACE "\n#(include|pragma once)[^\n]*" "\n" text "${text}")
  string(APPEND program "#line 1 \"${file}\"\n${text}")
endforeach()
string(HEX "${program}" bytes)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "#include \"launch.h\"\nstatic const unsigned char text[] = {${bytes}0};\n"
                     "const Source ${NAME}_source = {\"${NAME}\", \"${OPTIONS}\", (const char *)text};\n")
