# Helpers that each library links privately.
add_library(tare-support STATIC cache.c error.c handle.c memory.c plain.c replace.c)
target_link_libraries(tare-support PUBLIC tare-headers)
target_include_directories(tare-support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(tare-support PUBLIC _GNU_SOURCE)
