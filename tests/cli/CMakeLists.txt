pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# For any test that runs the command.
add_library(test-spawn STATIC spawn.c)
target_link_libraries(test-spawn PUBLIC tare-support PkgConfig::CRITERION PkgConfig::JANSSON)
target_compile_definitions(test-spawn PRIVATE TARE_BUILD_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(test-spawn tare-command)

tare_add_test(cli
    SOURCES hub_test.c input_test.c mock_hub.c plan_test.c run_test.c usage_test.c
    LIBRARIES test-spawn tare-models Threads::Threads)
target_compile_definitions(test-cli PRIVATE CMAKE_COMMAND="${CMAKE_COMMAND}"
    TARE_BINDIR="${CMAKE_INSTALL_BINDIR}" TARE_VERSION="${PROJECT_VERSION}")
