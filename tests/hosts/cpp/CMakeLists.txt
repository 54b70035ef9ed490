cmake_minimum_required(VERSION 3.20)
project(laketail_host LANGUAGES C CXX)

set(root "${CMAKE_CURRENT_SOURCE_DIR}/../../..")
if(FOUND_BY STREQUAL "find_package")
  find_package(laketail REQUIRED PATHS "${root}/cmake" NO_DEFAULT_PATH)
else()
  set(LAKETAIL_TARGET_DIR "${root}/target" CACHE PATH "")
  add_subdirectory("${root}/cmake" laketail)
endif()

# The headers are checked for warnings too.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_executable(host host.cpp header_is_c.c)
set_target_properties(host PROPERTIES CXX_STANDARD 20 C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(host PRIVATE -Wall -Wextra -Wpedantic -Werror -fsanitize=address -fno-omit-frame-pointer)
target_link_options(host PRIVATE -fsanitize=address)
target_include_directories(host SYSTEM PRIVATE "${ARROW_HEADERS}")
target_link_libraries(host PRIVATE laketail::laketail "${ARROW_LIBRARY}")
