# What the compiler and the lints must refuse, and what the compiler must vectorise.

add_test(NAME layers COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py)
set_tests_properties(layers PROPERTIES LABELS build)

# Each mistake must be refused for its own reason.
function(add_refusal mistake reason)
  add_test(NAME refused/${mistake}
           COMMAND ${CMAKE_C_COMPILER} -std=c11 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                   -D${mistake} ${CMAKE_CURRENT_SOURCE_DIR}/refused.c)
  set_tests_properties(refused/${mistake} PROPERTIES LABELS build ENVIRONMENT LC_ALL=C
                       PASS_REGULAR_EXPRESSION "error: [^\n]*(${reason})")
endfunction()

add_library(nothing_refused OBJECT refused.c)
target_link_libraries(nothing_refused PRIVATE rowkern)
foreach(place input input_cell input_row input_span outputs_pointer)
  add_refusal(write_to_an_${place} "read-only|const")
endforeach()
add_refusal(write_to_a_parameter "read-only|const")
add_refusal(use_a_cell_outside_a_step "'j'")
add_refusal(misspell_an_argument "'ex'")
add_refusal(bind_a_vector_to_a_parameter "incompatible")

_rowkern_options()
add_test(NAME slips COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/slips.py
                            ${CMAKE_C_COMPILER} ${options_brief_${CMAKE_C_COMPILER_ID}})
set_tests_properties(slips PROPERTIES LABELS build ENVIRONMENT LC_ALL=C)

if(CMAKE_BUILD_TYPE STREQUAL "Release" AND ROWKERN_CPU_LEVELS
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_library(scalar_kernels OBJECT)
  target_link_libraries(scalar_kernels PRIVATE rowkern)
  rowkern_add_kernels(scalar_kernels scalar.h)
  # Clang keeps scalar copies of loops for arrays that overlap, and leaves some steps of rows scalar.
  set(strictness "")
  set(caught stubborn)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set(strictness --each-step)
    set(caught "one_stubborn_step, stubborn")
  endif()
  foreach(target rowkern_objects scalar_kernels)
    add_test(NAME vectorised/${target} COMMAND_EXPAND_LISTS
             COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/vectorised.py
                     ${strictness} $<TARGET_OBJECTS:${target}>)
    set_tests_properties(vectorised/${target} PROPERTIES LABELS build)
  endforeach()
  set_tests_properties(vectorised/scalar_kernels PROPERTIES
                       PASS_REGULAR_EXPRESSION "not vectorised: ${caught}\\.")
endif()
