add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>
  "BENCH_BUILD=\"${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION} $<CONFIG>\"")
# Tables and rivals list the fields that they need.
add_compile_options(-Wno-missing-field-initializers)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(rowkern_bench ${sources})
set_target_properties(rowkern_bench PROPERTIES OUTPUT_NAME rowkern-bench)
target_link_libraries(rowkern_bench PRIVATE rowkern_internal m ${CMAKE_DL_LIBS})
rowkern_add_kernels(rowkern_bench draw.h)

# A peer that needs more than a C file brings a CMake file of its own.
file(GLOB parts CONFIGURE_DEPENDS *.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

add_custom_target(bench COMMAND rowkern_bench --json ${CMAKE_CURRENT_BINARY_DIR}/c.json USES_TERMINAL)

if(ROWKERN_TESTS)
  enable_testing()
  add_test(NAME bench/rehearsal COMMAND rowkern_bench --tiny --devices sim:1)
  set_tests_properties(bench/rehearsal PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)

  add_executable(bench_harness check.c driver.c main.c output.c problem.c run.c timing.c xgboost.c
                               test/cases.c)
  rowkern_add_kernels(bench_harness draw.h)
  target_compile_definitions(bench_harness PRIVATE "BENCH_SECTIONS=\"test/sections.h\"")
  target_link_libraries(bench_harness PRIVATE rowkern m ${CMAKE_DL_LIBS})
  add_test(NAME bench/harness COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/test/harness.py
                                      $<TARGET_FILE:bench_harness>)
endif()
