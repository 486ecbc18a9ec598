cmake_minimum_required(VERSION 3.22)
project(lode VERSION 0.1.0 LANGUAGES C)

option(LODE_CUDA "Build the CUDA module if a CUDA compiler is found" ON)
option(LODE_STRICT "Treat warnings as errors" OFF)
option(LODE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The program, its modules and the test programs share a folder, where the program looks for modules.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
find_package(MPI REQUIRED)
find_package(ZLIB REQUIRED)
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "lode needs parallel HDF5; jobs/setup installs it, or load its module")
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(SMALL REQUIRED IMPORTED_TARGET libcjson libutf8proc)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# What every C file is compiled with. Kernel tables fix their functions' parameters, used or not.
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE . src)
target_include_directories(settings SYSTEM INTERFACE ${RANDOM123_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_compile_definitions(settings INTERFACE _GNU_SOURCE LODE_VERSION="${PROJECT_VERSION}")
set(c_options -Wall -Wextra -Wpedantic -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes
              -Wno-unused-parameter -fno-math-errno ${OpenMP_C_FLAGS} $<$<BOOL:${LODE_STRICT}>:-Werror>)
if(LODE_SANITIZE)
  list(APPEND c_options -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # GCC takes the sanitizer's own null checks for paths on which snprintf gets a null pointer.
  list(APPEND c_options -Wno-format-truncation)
  add_link_options(-fsanitize=address,undefined)
endif()
target_compile_options(settings INTERFACE "$<$<COMPILE_LANGUAGE:C>:${c_options}>")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS comm/*.c io/*.c src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/[^/]*$|/cpu/[^/]*$|/src/[^/]*/table.c$|/comm/nccl_[^/]*$")
add_library(engine STATIC ${sources} src/core/cpu/backend.c)
target_link_libraries(engine PUBLIC settings MPI::MPI_C HDF5::HDF5 ZLIB::ZLIB PkgConfig::SMALL OpenMP::OpenMP_C
                                    Threads::Threads ${CMAKE_DL_LIBS} m)
set_source_files_properties(io/workload.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

set(LODE_SINGLE_ONLY "/(core|itemsets|text)/[^/]*$|/(core|itemsets|text)/cpu/[^/]*$|/als_gram.cu$")
include(cmake/cpu_kernels.cmake)
include(cmake/cuda.cmake)
include(cmake/opencl.cmake)
include(cmake/text.cmake)
include(cmake/signal.cmake)

file(GLOB commands CONFIGURE_DEPENDS src/cli/*.c)
add_executable(lode ${commands})
target_link_libraries(lode PRIVATE engine)
install(TARGETS lode)

include(CTest)
if(BUILD_TESTING AND EXISTS ${PROJECT_SOURCE_DIR}/tests/CMakeLists.txt)
  add_subdirectory(tests)
endif()
