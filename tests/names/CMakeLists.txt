# A plugin that stays out of the build's own folder of plugins.
add_library(tare-named MODULE plugin.c)
target_link_libraries(tare-named PRIVATE tare-support ${CMAKE_DL_LIBS})
target_compile_definitions(tare-named PRIVATE TARE_BUILD_DIR="${PROJECT_BINARY_DIR}")
set_target_properties(tare-named PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tare_add_test(names SOURCES names_test.c LIBRARIES test-spawn tare-models)
target_compile_definitions(test-names PRIVATE PLUGIN="$<TARGET_FILE:tare-named>")
add_dependencies(test-names tare-named)
tare_hide_vulkan_drivers(names)
