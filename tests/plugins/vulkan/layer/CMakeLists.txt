# Tests link to the layer, and the loader opens the same file through the manifest beside it.
tare_sources(sources .)
add_library(tare-test-layer SHARED ${sources})
target_include_directories(tare-test-layer PRIVATE ${PROJECT_SOURCE_DIR} ${Vulkan_INCLUDE_DIRS})
target_compile_definitions(tare-test-layer PRIVATE _GNU_SOURCE)
target_link_libraries(tare-test-layer PRIVATE Threads::Threads)
set_target_properties(tare-test-layer PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(GENERATE OUTPUT manifest.json INPUT manifest.json.in)
