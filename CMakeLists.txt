cmake_minimum_required(VERSION 3.21)
project(rowkern VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Row kernels and gradient-boosting objectives for CPUs and GPUs")

set(ROWKERN_CUDA AUTO CACHE STRING "Build for CUDA: AUTO, ON or OFF")
set_property(CACHE ROWKERN_CUDA PROPERTY STRINGS AUTO ON OFF)
set(ROWKERN_PYTHON OFF CACHE STRING "Build the Python package: AUTO, ON or OFF")
option(ROWKERN_OPENMP "Run CPU kernels on OpenMP threads, where the compiler has them" ON)
option(ROWKERN_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(ROWKERN_TESTS "Build the tests" OFF)
option(ROWKERN_BENCH "Build the benchmark" OFF)
option(ROWKERN_COVERAGE "Count the lines of the library that run, for gcov" OFF)
option(ROWKERN_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # A project that includes rowkern and names no build type still wants it fast.
  string(APPEND CMAKE_C_FLAGS " ${CMAKE_C_FLAGS_RELEASE}")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -Wshadow
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
                    $<$<BOOL:${ROWKERN_WERROR}>:-Werror>)
# Kernels join conditions with & and | on purpose, to stay free of branches.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-bitwise-instead-of-logical>)

# In rowkern's own wheel, the package's folder is the prefix of an installation.
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  set(rowkern_in_wheel ON)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()

include(GNUInstallDirs)
include(cmake/RowkernKernels.cmake)
_rowkern_find_cuda(${ROWKERN_CUDA})

add_subdirectory(src)
if(ROWKERN_COVERAGE)
  target_compile_options(rowkern_objects PRIVATE --coverage -Og)
  target_compile_options(rowkern_trees_objects PRIVATE --coverage -Og)
  target_link_options(rowkern PUBLIC --coverage)
  target_link_options(rowkern_static INTERFACE --coverage)
endif()
include(cmake/Install.cmake)
include(mpi/mpi.cmake)

if(ROWKERN_TESTS)
  enable_testing()
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " rowkern_emulator) # for tests that start programs
endif()
if(ROWKERN_EXAMPLES)
  add_subdirectory(examples)
endif()
if(ROWKERN_BENCH)
  add_subdirectory(bench)
endif()
if(ROWKERN_TESTS)
  add_subdirectory(tests)
endif()
if(ROWKERN_PYTHON)
  add_subdirectory(python)
endif()
