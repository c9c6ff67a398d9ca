add_executable(axpy axpy/main.c)
target_link_libraries(axpy PRIVATE rowkern::rowkern)
rowkern_add_kernels(axpy axpy/axpy.h)

add_executable(booster booster/main.c booster/tree.c booster/cluster_alone.c)
target_link_libraries(booster PRIVATE rowkern::rowkern)

if(TARGET rowkern::mpi)
  add_executable(booster-mpi booster/main.c booster/tree.c booster/cluster_mpi.c)
  target_link_libraries(booster-mpi PRIVATE rowkern::mpi)
endif()

if(ROWKERN_TESTS)
  enable_testing()
  add_test(NAME examples/axpy COMMAND axpy)
  set_tests_properties(examples/axpy PROPERTIES PASS_REGULAR_EXPRESSION "^12 24 36 48\n$")
  # On the best device, and on simulated ones.
  foreach(devices auto sim:3)
    add_test(NAME examples/booster/${devices}
             COMMAND ${CMAKE_COMMAND} -DBOOSTER=$<TARGET_FILE:booster>
                     "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}" -P ${CMAKE_CURRENT_SOURCE_DIR}/booster/test.cmake)
    set_tests_properties(examples/booster/${devices} PROPERTIES
                         ENVIRONMENT "ROWKERN_DEVICES=${devices};OMP_WAIT_POLICY=passive")
  endforeach()

  list(JOIN rowkern_mpiexec "|" launch)
  rowkern_add_mpi_test(examples/booster-mpi "" ${CMAKE_COMMAND} -DBOOSTER=$<TARGET_FILE:booster>
                       "-DON_RANKS=${launch}|$<TARGET_FILE:booster-mpi>"
                       -P ${CMAKE_CURRENT_SOURCE_DIR}/booster/test.cmake)
endif()

add_subdirectory(rmm)
