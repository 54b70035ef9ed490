# find_package(laketail) with laketail_DIR set to this folder gives the target laketail::laketail.
# The library must have been built with `make`; to have CMake build it, use add_subdirectory instead.

get_filename_component(_laketail_root "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
set(_laketail_library "${_laketail_root}/target/release/liblaketail.so")

if(EXISTS "${_laketail_library}")
  include("${CMAKE_CURRENT_LIST_DIR}/laketailTarget.cmake")
  laketail_add_target("${_laketail_library}" "${_laketail_root}/include")
else()
  set(laketail_FOUND FALSE)
  set(laketail_NOT_FOUND_MESSAGE "${_laketail_library} is missing; run `make` in ${_laketail_root}")
endif()
