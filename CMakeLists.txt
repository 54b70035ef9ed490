# For FetchContent and add_subdirectory. To build laketail by itself, run `make`.
cmake_minimum_required(VERSION 3.20)
project(laketail LANGUAGES NONE)
add_subdirectory(cmake)
