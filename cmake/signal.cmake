# FFTW and libsndfile are loaded at run time, by the commands that need them. The build needs only their headers.
find_path(FFTW_INCLUDE_DIR fftw3.h REQUIRED)
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
target_include_directories(engine SYSTEM PRIVATE ${FFTW_INCLUDE_DIR} ${SNDFILE_INCLUDE_DIR})
