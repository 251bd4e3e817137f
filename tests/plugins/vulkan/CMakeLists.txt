find_package(Vulkan REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
add_subdirectory(layer)
add_subdirectory(kernels)
if(NOT TARE_MODELS)
    return()
endif()

# For any test that runs tare on the layer's cards.
add_library(test-cards STATIC cards.c card_models.c ../../common.c ../../models/harness.c)
target_link_libraries(test-cards PUBLIC tare-test-layer tare-models tare tare-support
                                        PkgConfig::CRITERION PRIVATE PkgConfig::JANSSON)
target_compile_definitions(test-cards PRIVATE TARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    TEST_LAYER_MANIFEST="${CMAKE_CURRENT_BINARY_DIR}/layer/manifest.json"
    TEST_DRIVER_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
add_dependencies(test-cards tare-cpu tare-vulkan)

tare_add_test(vulkan
    SOURCES accuracy_test.c budget_test.c devices_test.c faults_test.c layer_test.c limits_test.c
            pipelines_test.c products.c sequences_test.c ../../models/together.c
            submits_test.c
    LIBRARIES test-cards Vulkan::Vulkan Threads::Threads)
if(TARE_COMMAND)
    target_sources(test-vulkan PRIVATE absence_test.c)
    target_link_libraries(test-vulkan PRIVATE test-spawn)
endif()
