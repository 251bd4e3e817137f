# scripts/test-install also builds it against an installation.
tare_add_test(cpp SOURCES cpp_test.cpp LIBRARIES tare::cpp)
# It compiles several times as fast so. examples/tour.cpp shows the headers to the optimiser.
target_compile_options(test-cpp PRIVATE -O0)
add_dependencies(test-cpp tare-cpu)
tare_hide_vulkan_drivers(cpp)
