# The plugin's sources are linked in, so that rig.c can stand between them.
file(GLOB plugin CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/plugins/vulkan/*.c)
add_library(tare-vulkan-linked OBJECT ${plugin})
target_compile_definitions(tare-vulkan-linked PRIVATE tare_plugin_open=vulkan_plugin_open)
find_package(Vulkan REQUIRED)
target_link_libraries(tare-vulkan-linked PUBLIC tare-shaders Vulkan::Vulkan Threads::Threads)

file(GLOB own CONFIGURE_DEPENDS *.c)
add_executable(test-vulkan-kernels ${own} ../../cpu/product/integers.c)
target_compile_definitions(test-vulkan-kernels PRIVATE CASES_STANDALONE)
target_link_libraries(test-vulkan-kernels PRIVATE tare-vulkan-linked tare-cases tare-harness)
foreach(name tare_runtime_create tare_plan_create kernels_offer kernels_list kernels_describe
             commands_prepare pipelines_compile pipelines_unload pipelines_find
             vkGetPhysicalDeviceProperties2)
    target_link_options(test-vulkan-kernels PRIVATE LINKER:--wrap=${name})
endforeach()

function(tare_add_kernel_test name)
    add_test(NAME vulkan-kernels-${name} COMMAND test-vulkan-kernels ${ARGN})
    set_tests_properties(vulkan-kernels-${name} PROPERTIES
        ENVIRONMENT "${TARE_TEST_ENVIRONMENT}" SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

tare_add_kernel_test(products product/ fusion/ bounds/)
tare_add_kernel_test(others attention/ copy/ elementwise/ reduction/ rotary/ signal/)
tare_add_kernel_test(no-subgroups --no-subgroups reduction/ signal/lstm attention/scores fusion/with)
