# The static library tare-shaders: the shaders as SPIR-V, and the code that chooses among them.
find_program(TARE_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin REQUIRED)

tare_sources(choosers ${PROJECT_SOURCE_DIR}/plugins/vulkan/kernels)
add_library(tare-shaders STATIC ${choosers})
target_link_libraries(tare-shaders PUBLIC tare-support)
