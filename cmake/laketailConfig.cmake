# find_package(laketail) gives the target laketail::laketail, and in an unpacked tarball laketail::static too.
# This file lies in lib/cmake/laketail of a tarball, or in cmake of a checkout in which `make` has run.

include("${CMAKE_CURRENT_LIST_DIR}/laketailTarget.cmake")
get_filename_component(_laketail_checkout "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
get_filename_component(_laketail_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT EXISTS "${_laketail_checkout}/Cargo.toml")
  laketail_add_target("${_laketail_prefix}/lib/liblaketail.so" "${_laketail_prefix}/include")
  if(NOT TARGET laketail::static)
    add_library(laketail::static STATIC IMPORTED GLOBAL)
    set_target_properties(laketail::static PROPERTIES
      IMPORTED_LOCATION "${_laketail_prefix}/lib/liblaketail.a"
      INTERFACE_INCLUDE_DIRECTORIES "${_laketail_prefix}/include"
      INTERFACE_LINK_LIBRARIES "pthread;dl;m")
  endif()
elseif(EXISTS "${_laketail_checkout}/target/release/liblaketail.so")
  laketail_add_target("${_laketail_checkout}/target/release/liblaketail.so" "${_laketail_checkout}/include")
else()
  set(laketail_FOUND FALSE)
  set(laketail_NOT_FOUND_MESSAGE "liblaketail.so is not built; run `make` in ${_laketail_checkout}")
endif()
