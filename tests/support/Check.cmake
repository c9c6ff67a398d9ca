# Defines Check::check. In order of preference it is the installed one, one in CMAKE_PREFIX_PATH or
# fetched earlier, the distribution's package, or one built from source. Nothing needs root.
set(check_home ${PROJECT_BINARY_DIR}/check)
set(ROWKERN_CHECK_URL https://github.com/libcheck/check/archive/refs/tags/0.15.2.tar.gz
    CACHE STRING "Where to get the source of Check 0.15.2, when all else fails")

macro(_check_find)
  find_path(CHECK_INCLUDE_DIR check.h PATHS ${check_home}/usr/include)
  set(folders ${check_home}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} ${check_home}/usr/lib)
  find_library(CHECK_LIBRARY NAMES check_pic check NAMES_PER_DIR PATHS ${folders})
  # Distributions build Check with subunit.
  find_library(CHECK_SUBUNIT_LIBRARY NAMES libsubunit.a subunit NAMES_PER_DIR PATHS ${folders})
endmacro()

function(_check_run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${check_home} TIMEOUT 300
                  RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  file(APPEND ${check_home}/log "${ARGN}: ${status}\n${log}\n")
  set(status "${status}" PARENT_SCOPE)
  set(log "${log}" PARENT_SCOPE)
endfunction()

function(_check_unpack_package)
  set(download download check libsubunit-dev)
  set(private "")
  if(CMAKE_CROSSCOMPILING)
    _check_run(dpkg-architecture -t${CMAKE_LIBRARY_ARCHITECTURE} -qDEB_HOST_ARCH)
    string(REGEX MATCH "[a-z0-9]+\n$" architecture "${log}")
    string(STRIP "${architecture}" architecture)
    set(private -o APT::Architecture=${architecture} -o APT::Architectures=${architecture}
                -o Dir::State::status=/dev/null)
  else()
    _check_run(apt-get ${download})
  endif()
  if(CMAKE_CROSSCOMPILING OR NOT status EQUAL 0)
    # The system's lists are missing, stale or for another processor, and only root may renew them.
    file(MAKE_DIRECTORY ${check_home}/lists/partial)
    list(APPEND private -o Dir::State::Lists=${check_home}/lists -o Dir::Cache=${check_home}/cache)
    _check_run(apt-get ${private} update)
    _check_run(apt-get ${private} ${download})
    file(REMOVE_RECURSE ${check_home}/lists ${check_home}/cache)
  endif()
  if(status EQUAL 0)
    file(GLOB packages ${check_home}/*.deb)
    foreach(package IN LISTS packages)
      _check_run(dpkg-deb --extract ${package} .)
    endforeach()
  endif()
endfunction()

function(_check_build_source)
  set(archive ${check_home}/source.tar.gz)
  file(DOWNLOAD ${ROWKERN_CHECK_URL} ${archive} TLS_VERIFY ON INACTIVITY_TIMEOUT 30 STATUS status)
  file(SHA256 ${archive} hash)
  file(APPEND ${check_home}/log "${ROWKERN_CHECK_URL}: ${status}, SHA-256 ${hash}\n")
  if(hash STREQUAL 998d355294bb94072f40584272cf4424571c396c631620ce463f6ea97aa67d2e)
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${check_home})
    _check_run(${CMAKE_COMMAND} -S check-0.15.2 -B build -G ${CMAKE_GENERATOR} -DBUILD_TESTING=OFF
               -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_POLICY_VERSION_MINIMUM=3.5
               -DCMAKE_INSTALL_PREFIX=${check_home}/usr -DCMAKE_INSTALL_LIBDIR=lib -DHAVE_SUBUNIT=0)
    _check_run(${CMAKE_COMMAND} --build build --target install)
  endif()
endfunction()

_check_find()
foreach(way unpack_package build_source)
  if(NOT CHECK_INCLUDE_DIR OR NOT CHECK_LIBRARY)
    message(STATUS "rowkern: Check is not here; trying to ${way} in ${check_home}")
    file(MAKE_DIRECTORY ${check_home})
    cmake_language(CALL _check_${way})
    _check_find()
  endif()
endforeach()
if(NOT CHECK_INCLUDE_DIR OR NOT CHECK_LIBRARY)
  message(FATAL_ERROR "The tests need Check 0.15, which could not be fetched (${check_home}/log "
                      "says why). Install it, or name its folder in CMAKE_PREFIX_PATH.")
endif()

add_library(Check::check INTERFACE IMPORTED)
target_include_directories(Check::check INTERFACE ${CHECK_INCLUDE_DIR})
target_link_libraries(Check::check INTERFACE ${CHECK_LIBRARY}
                      $<$<BOOL:${CHECK_SUBUNIT_LIBRARY}>:${CHECK_SUBUNIT_LIBRARY}> m rt -pthread)
