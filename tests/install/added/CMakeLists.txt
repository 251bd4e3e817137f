# A user's project that builds tare from source, and checks that this changes nothing of its own.
cmake_minimum_required(VERSION 3.22)
project(added LANGUAGES C)

# Settings that would break tare if it inherited them.
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_UNITY_BUILD ON)

include(FetchContent)
FetchContent_Declare(tare SOURCE_DIR ${CHECKOUT})
FetchContent_MakeAvailable(tare)
# So only what tare::models depends on is built, which must include the plugins.
set_property(DIRECTORY ${tare_SOURCE_DIR} PROPERTY EXCLUDE_FROM_ALL ON)

add_executable(stream stream.c)
target_link_libraries(stream PRIVATE tare::models)
install(TARGETS stream)
file(GENERATE OUTPUT inherited CONTENT
     "$<TARGET_PROPERTY:stream,COMPILE_OPTIONS>$<TARGET_PROPERTY:stream,COMPILE_DEFINITIONS>")

if(CMAKE_BUILD_TYPE OR CMAKE_C_FLAGS OR CMAKE_RUNTIME_OUTPUT_DIRECTORY OR CPACK_GENERATOR
   OR NOT CMAKE_C_STANDARD EQUAL 99)
    message(FATAL_ERROR "tare has changed a setting of this project")
endif()

function(check_targets folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    list(FILTER targets EXCLUDE REGEX "^tare(-|$)")
    if(targets)
        message(FATAL_ERROR "tare has taken names that are not its own: ${targets}")
    endif()
    get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(inner IN LISTS folders)
        check_targets(${inner})
    endforeach()
endfunction()
check_targets(${tare_SOURCE_DIR})
