pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# For any test that runs the command.
add_library(test-spawn STATIC spawn.c)
target_link_libraries(test-spawn PUBLIC tare-support PkgConfig::CRITERION PkgConfig::JANSSON)
target_compile_definitions(test-spawn PRIVATE TARE_BUILD_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(test-spawn tare-command)

# A plugin that stays out of the build's own folder of plugins.
add_library(tare-mock MODULE mock_plugin.c ../runtime/mocks.c)
target_link_libraries(tare-mock PRIVATE tare tare-support ${CMAKE_DL_LIBS})
target_include_directories(tare-mock PRIVATE ${CRITERION_INCLUDE_DIRS})
target_compile_definitions(tare-mock PRIVATE TARE_BUILD_DIR="${PROJECT_BINARY_DIR}")
set_target_properties(tare-mock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tare_add_test(cli
    SOURCES chat_test.c check_test.c devices_test.c hub_test.c input_test.c mock_hub.c plan_test.c run_test.c
            usage_test.c
    LIBRARIES test-spawn tare-models Threads::Threads)
target_compile_definitions(test-cli PRIVATE CMAKE_COMMAND="${CMAKE_COMMAND}"
    TARE_BINDIR="${CMAKE_INSTALL_BINDIR}" TARE_VERSION="${PROJECT_VERSION}"
    MOCK_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(test-cli tare-mock)
tare_hide_vulkan_drivers(cli)
