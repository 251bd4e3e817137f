add_executable(tare-bench-pack pack.c)
target_link_libraries(tare-bench-pack PRIVATE tare-objects)
