# Defines the library tare-harness, and TARE_CPU_CASES, the cases that are the CPU's alone.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH cases)
file(GLOB TARE_CPU_CASES CONFIGURE_DEPENDS ${cases}/*.c ${cases}/product/*.c)

file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_library(tare-harness STATIC ${sources} ${tare_SOURCE_DIR}/plugins/cpu/plugin.c)
target_link_libraries(tare-harness PUBLIC tare-trials tare-cpu-kernels)
