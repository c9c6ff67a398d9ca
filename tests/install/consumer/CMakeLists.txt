# A user's project that gets rowkern by ROUTE, and links examples/standalone's files to each library.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C CXX)

if(ROUTE STREQUAL "find_package")
  find_package(rowkern 0.1 REQUIRED)
elseif(ROUTE STREQUAL "add_subdirectory")
  add_subdirectory(${FROM} rowkern EXCLUDE_FROM_ALL)
else()
  include(FetchContent)
  FetchContent_Declare(rowkern GIT_REPOSITORY ${FROM} GIT_TAG main)
  FetchContent_MakeAvailable(rowkern)
endif()

add_executable(with_shared main.c)
target_link_libraries(with_shared PRIVATE rowkern::rowkern)
rowkern_add_kernels(with_shared huber.h)

configure_file(main.c main.cpp COPYONLY)
add_executable(with_static ${PROJECT_BINARY_DIR}/main.cpp)
target_include_directories(with_static PRIVATE .)
target_link_libraries(with_static PRIVATE rowkern::static)
rowkern_add_kernels(with_static huber.h)
