# The plugin sees the public headers alone, and stays out of the build's own folder of plugins.
set(example ${PROJECT_SOURCE_DIR}/examples/backend)
add_library(tare-example MODULE ${example}/backend.c)
target_link_libraries(tare-example PRIVATE tare-headers m)
set_target_properties(tare-example PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(example-where ${example}/where.c)
target_link_libraries(example-where PRIVATE tare)

tare_add_test(example-backend SOURCES backend_test.c LIBRARIES test-spawn tare)
target_compile_definitions(test-example-backend PRIVATE
    PLUGIN_FOLDER="${CMAKE_CURRENT_BINARY_DIR}" WHERE="$<TARGET_FILE:example-where>"
    HAS_BLAS=$<TARGET_EXISTS:tare-blas> HAS_VULKAN=$<TARGET_EXISTS:tare-vulkan>)
add_dependencies(test-example-backend tare-example example-where)
