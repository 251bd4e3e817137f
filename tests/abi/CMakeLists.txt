# These two see the released headers and no others, so they name the libraries as files.
add_executable(released-program program.c)
target_link_libraries(released-program PRIVATE $<TARGET_FILE:tare-models> $<TARGET_FILE:tare>)
set_target_properties(released-program PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:tare>)
add_dependencies(released-program tare-models tare-cpu)

add_library(tare-released MODULE plugin.c)
set_target_properties(tare-released PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_property(TARGET released-program tare-released PROPERTY INCLUDE_DIRECTORIES
             ${CMAKE_CURRENT_SOURCE_DIR}/released)

add_executable(abi-host host.c)
target_link_libraries(abi-host PRIVATE tare-support Threads::Threads ${CMAKE_DL_LIBS} m)

tare_add_test(abi SOURCES host_test.c released_test.c sizes_test.c ../common.c ../models/harness.c
              LIBRARIES test-spawn tare-models)
target_compile_definitions(test-abi PRIVATE HAS_BLAS=$<TARGET_EXISTS:tare-blas>
    HOST_PROGRAM="$<TARGET_FILE:abi-host>" MODELS_LIBRARY="$<TARGET_FILE:tare-models>"
    RELEASED_PROGRAM="$<TARGET_FILE:released-program>"
    RELEASED_PLUGIN_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(test-abi abi-host released-program tare-released)
tare_hide_vulkan_drivers(abi)

add_test(NAME symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols ${PROJECT_BINARY_DIR})
