# The suites share their kernels, which are what takes time to compile.
add_library(core_common STATIC common.c)
target_include_directories(core_common INTERFACE .)
target_link_libraries(core_common PUBLIC test_support)
rowkern_add_kernels(core_common kernels/elements.h kernels/rows.h kernels/indexed.h
                    kernels/bounds.h)

function(add_core_suite name)
  rowkern_add_suite(core_${name} SOURCES ${name}.c LIBRARIES core_common ${ARGN})
endfunction()

foreach(name elements rows indexed folds rules)
  add_core_suite(${name})
endforeach()

# The level of the CPU makes no difference to these.
set(devices sim:1 sim:3 cuda cuda:0,0,0)
foreach(name vectors movement async locks faults)
  add_core_suite(${name} DEVICES host ${devices})
endforeach()
add_core_suite(errors DEVICES host ${devices} ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1)
add_core_suite(stress DEVICES host ${devices} LABELS threads)
add_core_suite(streaming DEVICES ${devices})
add_core_suite(fatal DEVICES ${devices})
add_core_suite(eviction DEVICES sim:1 cuda)
target_include_directories(test_core_eviction PRIVATE ${PROJECT_SOURCE_DIR}/src)
add_core_suite(contexts DEVICES host cuda)

rowkern_add_suite(core_soak SOURCES soak.c model.c footprint.c INTERNAL LIBRARIES core_common
                  DEVICES host ${devices})
rowkern_add_run(core_long_soak sim:3 test_core_soak LABELS core full
                ENVIRONMENT ROWKERN_TEST_OPERATIONS=1000000)
if(ROWKERN_WITH_CUDA)
  target_include_directories(test_core_soak SYSTEM PRIVATE ${ROWKERN_CUDA_INCLUDE_DIR})
  target_compile_definitions(test_core_soak PRIVATE WITH_CUDA)
endif()
