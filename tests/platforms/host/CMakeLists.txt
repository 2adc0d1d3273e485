# A separate project that uses convkit: from its sources if CONVKIT_SOURCE is set, else installed.
cmake_minimum_required(VERSION 3.21)
project(host LANGUAGES CXX)

if(CONVKIT_SOURCE)
  add_subdirectory("${CONVKIT_SOURCE}" convkit)
else()
  find_package(convkit 0.1 REQUIRED)
endif()

add_executable(host host.cc)
target_link_libraries(host PRIVATE convkit::convkit)
target_compile_options(host PRIVATE -Wall -Wextra -Wpedantic -Werror)
