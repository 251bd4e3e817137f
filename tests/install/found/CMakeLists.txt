# A user's project that finds an installed tare. scripts/test-install copies the sources here.
cmake_minimum_required(VERSION 3.22)
project(found LANGUAGES C CXX)

find_package(tare QUIET COMPONENTS absent)
if(tare_FOUND)
    message(FATAL_ERROR "a component that does not exist was found")
endif()
find_package(tare 0.1 REQUIRED COMPONENTS models cpp)

add_executable(stream stream.c)
target_link_libraries(stream PRIVATE tare::models)

add_library(tare-released MODULE plugin.c)
target_link_libraries(tare-released PRIVATE tare::headers)

add_executable(cpp-test cpp_test.cpp)
target_link_libraries(cpp-test PRIVATE tare::cpp criterion)
target_compile_definitions(cpp-test PRIVATE TARE_SOURCE_DIR="${CHECKOUT}")
