# What was released keeps working. tools/interface writes the records and releases/.

add_test(NAME interface/c COMMAND Python3::Interpreter -B
         ${PROJECT_SOURCE_DIR}/tools/interface/interface.py check-c $<TARGET_FILE:rowkern>
         $<TARGET_FILE:rowkern_static>)
foreach(language c c++)
  add_test(NAME interface/headers/${language} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers.sh ${language})
endforeach()
set_tests_properties(interface/c interface/headers/c interface/headers/c++ PROPERTIES LABELS interface
                     SKIP_RETURN_CODE 77 DISABLED ${CMAKE_CROSSCOMPILING}
                     ENVIRONMENT CC=${CMAKE_C_COMPILER})
if(ROWKERN_WITH_CUDA)
  # A user's own .cu file may include a header of kernels, to call them.
  add_test(NAME interface/headers/cu
           COMMAND ${ROWKERN_NVCC} -std=c++17 -Werror=all-warnings -I${PROJECT_SOURCE_DIR}/include
                   -x cu -cuda -o kernels.ii ${CMAKE_CURRENT_SOURCE_DIR}/kernels.h)
  set_tests_properties(interface/headers/cu PROPERTIES LABELS interface)
endif()
add_custom_target(tests_interface DEPENDS rowkern rowkern_static)

file(GLOB archives CONFIGURE_DEPENDS releases/*/headers.tar.gz)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archives})
foreach(archive IN LISTS archives)
  string(REGEX MATCH "([^/]*)/headers.tar.gz$" _ ${archive})
  set(kernels released_${CMAKE_MATCH_1})
  # Unpacked files have no time, so only a folder of another name makes the kernels compile again.
  file(MD5 ${archive} digest)
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${digest})

  add_library(${kernels} STATIC)
  target_include_directories(${kernels} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${digest})
  set_target_properties(${kernels} PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # not for clang-tidy
  rowkern_add_kernels(${kernels} kernels.h)
  rowkern_add_suite(${kernels} SOURCES old_kernels.c LIBRARIES ${kernels}
                    DEVICES cpu sim:3 cuda cuda:0,0,0)
endforeach()
