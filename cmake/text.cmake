# The text family's stemmers.
find_path(STEMMER_INCLUDE_DIR libstemmer.h REQUIRED)
find_library(STEMMER_LIBRARY stemmer REQUIRED)
target_include_directories(engine SYSTEM PRIVATE ${STEMMER_INCLUDE_DIR})
target_link_libraries(engine PUBLIC ${STEMMER_LIBRARY})

# LAPACKE is loaded at run time, by `embed` alone. The build needs only its header.
find_path(LAPACKE_INCLUDE_DIR lapacke.h PATH_SUFFIXES lapacke openblas REQUIRED)
target_include_directories(engine SYSTEM PRIVATE ${LAPACKE_INCLUDE_DIR})

# The study behind results/text-hashes.tsv, built on request.
if(TARGET lode-cuda)
  add_executable(text_hashes EXCLUDE_FROM_ALL jobs/studies/text_hashes.cu)
  target_link_libraries(text_hashes PRIVATE settings)
endif()
