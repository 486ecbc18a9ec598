# What `cmake --install` and CPack deliver. The layout is fixed, as the program and the scripts find their parts by
# their own place: see src/core/device.c, jobs/submitting.sh and jobs/run.sbatch.
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)
install(TARGETS lode DESTINATION bin)
foreach(module lode-cuda lode-opencl)
  if(TARGET ${module})
    install(TARGETS ${module} DESTINATION lib/lode)
  endif()
endforeach()

# The other scripts build or measure a checkout.
install(PROGRAMS jobs/run.sbatch jobs/scaling jobs/overnight DESTINATION share/lode/jobs)
install(FILES jobs/submitting.sh jobs/scaling.jq jobs/scaling.gp DESTINATION share/lode/jobs)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
foreach(script run.sbatch scaling overnight)
  string(REPLACE "run." "" name lode-${script})
  file(CREATE_LINK ../share/lode/jobs/${script} ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/links/ DESTINATION bin)

# As in the checkout, so that the links between pages hold.
file(GLOB pages CONFIGURE_DEPENDS *.md)
install(FILES ${pages} DESTINATION share/doc/lode)
install(DIRECTORY docs results DESTINATION share/doc/lode)

file(GLOB describing CONFIGURE_DEPENDS src/cli/describe/*.c)
add_executable(describe ${describing})
target_link_libraries(describe PRIVATE commands engine)

# Builds and installs FILE: what `describe` makes of the command table, and then the fixed part.
function(from_command_table kind fixed file destination)
  set(fixed ${PROJECT_SOURCE_DIR}/src/cli/describe/${fixed})
  set(output ${PROJECT_BINARY_DIR}/${kind}/${file})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${kind})
  add_custom_command(OUTPUT ${output} DEPENDS describe ${fixed} VERBATIM
                     COMMAND describe ${kind} > ${output}
                     COMMAND ${CMAKE_COMMAND} -E cat ${fixed} >> ${output})
  add_custom_target(lode-${kind} ALL DEPENDS ${output})
  install(FILES ${output} DESTINATION ${destination})
endfunction()
from_command_table(manual manual.roff lode.1 share/man/man1)
from_command_table(completion completion.bash lode share/bash-completion/completions)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME lode-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR "The lode project")
set(CPACK_PACKAGE_CONTACT "The lode project" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Mines large sparse data on CPUs, GPUs and clusters")
set(CPACK_PACKAGE_DESCRIPTION "lode trains recommenders, finds itemsets and rules, turns text into counts and
word vectors, and recovers sparse signals. The command line is the same on a
laptop, a GPU or a Slurm cluster.")
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /\\.git ${PROJECT_BINARY_DIR}/ ${PROJECT_SOURCE_DIR}/build)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps finds what is linked. These are loaded with dlopen.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfftw3-double3, libfftw3-single3, liblapacke, libsndfile1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openmpi-bin, libopenblas0, jq, gnuplot-nox | gnuplot, bash-completion")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "opencl-icd, slurm-client")
if(TARGET lode-cuda)
  # From NVIDIA's own packages, and of no use without a GPU.
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS
         ", libnccl2, libcufft-${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR}")
endif()
include(CPack)
