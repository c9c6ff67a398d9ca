# The MPI adapter is a header, so it is installed whether or not this machine has an MPI.
install(DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/include/ TYPE INCLUDE)

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_library(rowkern_mpi INTERFACE)
  target_include_directories(rowkern_mpi INTERFACE ${CMAKE_CURRENT_LIST_DIR}/include)
  target_link_libraries(rowkern_mpi INTERFACE rowkern MPI::MPI_C)
  add_library(rowkern::mpi ALIAS rowkern_mpi)
endif()

# For tests and the benchmark: four ranks on this host, whatever its cores and whoever the user.
# The variables are Open MPI's, of version 4 and 5, and keep it to shared memory.
set(rowkern_mpiexec "")
if(MPI_C_FOUND AND MPIEXEC_EXECUTABLE)
  set(rowkern_mpiexec env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
      OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
      OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
      ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 ${MPIEXEC_PREFLAGS})
endif()

# A test that needs MPI, and is skipped without one.
function(rowkern_add_mpi_test name labels)
  if(rowkern_mpiexec)
    add_test(NAME ${name} COMMAND ${ARGN})
  else()
    add_test(NAME ${name} COMMAND sh -c "echo no MPI was found; exit 77")
  endif()
  # MPI keeps memory to the end, and ranks that spin would starve those that they wait for.
  set(environment ASAN_OPTIONS=detect_leaks=0 OMPI_MCA_mpi_yield_when_idle=1 OMP_WAIT_POLICY=passive
                  ROWKERN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
  set_tests_properties(${name} PROPERTIES LABELS "mpi;${labels}" ENVIRONMENT "${environment}"
                       SKIP_RETURN_CODE 77 TIMEOUT 300 PROCESSORS 4)
endfunction()
