# Writes stamp.h. The program and its modules share the structs in src/'s headers, so a module that was built
# from other headers has to be refused, even within one release.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS src/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(digests "")
foreach(header ${headers})
  file(SHA256 ${header} digest)
  list(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
file(CONFIGURE OUTPUT generated/stamp.h CONTENT "#define LODE_STAMP \"${PROJECT_VERSION}+${digest}\"\n")
target_include_directories(settings INTERFACE ${PROJECT_BINARY_DIR}/generated)
