tare_sources(sources .)
tare_add_test(runtime SOURCES ${sources} ../common.c LIBRARIES tare-objects)
add_dependencies(test-runtime tare tare-cpu)
