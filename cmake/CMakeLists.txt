# add_subdirectory of this folder builds laketail with Cargo and gives the target laketail::laketail.
cmake_minimum_required(VERSION 3.20)
project(laketail LANGUAGES NONE)

get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
set(LAKETAIL_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds laketail")
set(library "${LAKETAIL_TARGET_DIR}/release/liblaketail.so")
find_program(LAKETAIL_CARGO cargo REQUIRED)

# Cargo knows when there is nothing to do, so it is asked on every build.
add_custom_target(laketail_cargo
  COMMAND "${LAKETAIL_CARGO}" build --release --locked --workspace --lib --target-dir "${LAKETAIL_TARGET_DIR}"
  WORKING_DIRECTORY "${root}"
  BYPRODUCTS "${library}"
  USES_TERMINAL VERBATIM)

include("${CMAKE_CURRENT_LIST_DIR}/laketailTarget.cmake")
laketail_add_target("${library}" "${root}/include")
add_dependencies(laketail::laketail laketail_cargo)
