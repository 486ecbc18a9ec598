# Each test_*.c is a cmocka program. The test_*.py files drive the command line, under pytest.
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "lode: no cmocka, so no tests")
  return()
endif()

add_library(harness STATIC EXCLUDE_FROM_ALL support/harness.c factor/case.c)
target_include_directories(harness PUBLIC .)
target_link_libraries(harness PUBLIC engine PkgConfig::CMOCKA)

add_custom_target(test_programs)
file(GLOB programs CONFIGURE_DEPENDS */test_*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE harness)
  add_dependencies(test_programs ${name})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

if(TARGET lode-opencl)
  add_library(modest_gpu MODULE EXCLUDE_FROM_ALL support/modest_gpu.c)
  target_link_libraries(modest_gpu PRIVATE settings -Wl,--no-as-needed OpenCL::OpenCL)
  target_compile_definitions(modest_gpu PRIVATE CL_TARGET_OPENCL_VERSION=120)
  set_target_properties(modest_gpu PROPERTIES PREFIX "")
  add_dependencies(test_programs modest_gpu)
endif()

# The system's Python is the one that has the distribution's packages.
find_program(LODE_PYTHON python3 HINTS /usr/bin)
# Failures are listed after the skips, where the end of a log shows them.
add_test(NAME command_line COMMAND ${LODE_PYTHON} -m pytest -q -rsfE ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(command_line PROPERTIES ENVIRONMENT LODE=$<TARGET_FILE:lode> TIMEOUT 3600)

# The fuzzing harness is lode with another main. Without LODE_FUZZ it runs one input, which the tests use.
add_executable(fuzz EXCLUDE_FROM_ALL fuzz/fuzz.c $<TARGET_OBJECTS:lode>)
target_compile_definitions(fuzz PRIVATE LODE_FUZZ=$<BOOL:${LODE_FUZZ}>)
target_link_libraries(fuzz PRIVATE commands engine)
target_link_options(fuzz PRIVATE -Wl,--wrap=main,--wrap=mmap,--wrap=character_kinds)
add_dependencies(test_programs fuzz)
if(LODE_FUZZ)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
                  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_link_libraries(fuzz PRIVATE ${libfuzzer} stdc++)
endif()
