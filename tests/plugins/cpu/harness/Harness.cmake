# Defines the library tare-harness, and TARE_CPU_CASES, the sources that use it.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH cases)
file(GLOB TARE_CPU_CASES CONFIGURE_DEPENDS ${cases}/*.c ${cases}/product/*.c)

file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_library(tare-harness STATIC ${sources} ${tare_SOURCE_DIR}/plugins/cpu/plugin.c)
target_link_libraries(tare-harness PUBLIC tare tare-cpu-kernels)
# References stay scalar. They compile faster so, and GCC 12 for Arm crashes on one otherwise.
target_compile_options(tare-harness PUBLIC -fno-tree-vectorize)
