# The Python package. After a build, <build>/python is a folder to put on PYTHONPATH.
function(skip_python_tests reason)
  add_test(NAME python COMMAND sh -c "echo \"$0\"; exit 77" ${reason})
  set_tests_properties(python PROPERTIES LABELS python SKIP_RETURN_CODE 77)
endfunction()

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  set(missing "Python 3.11 or newer with its headers was not found")
  if(NOT ROWKERN_PYTHON STREQUAL "AUTO")
    message(FATAL_ERROR "ROWKERN_PYTHON is ON, but ${missing}")
  endif()
  message(STATUS "rowkern: leaving out the Python package, since ${missing}")
  if(ROWKERN_TESTS)
    skip_python_tests("${missing}")
  endif()
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/rowkern)
file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
add_library(python MODULE ${sources})
set_target_properties(python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} C_VISIBILITY_PRESET hidden)
target_compile_definitions(python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(python PRIVATE rowkern_internal Python::Module)
get_directory_property(call_options DIRECTORY ../src DEFINITION rowkern_call_options)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${call_options}")
# Another copy of the library may be in the process.
target_link_options(python PRIVATE LINKER:--exclude-libs,ALL)
set(ROWKERN_CPU_LEVELS "") # these are scalar loops at any level
rowkern_add_kernels(python extension/convert.h extension/walk.h)
install(TARGETS python LIBRARY DESTINATION rowkern COMPONENT python EXCLUDE_FROM_ALL)

file(GLOB_RECURSE stale ${package}/*.py ${package}/*.pyi)
file(REMOVE ${package}/py.typed ${stale})
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/rowkern
     rowkern/*.py rowkern/*.pyi rowkern/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/rowkern/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(ROWKERN_TESTS)
  add_subdirectory(tests)
endif()
