add_executable(tare-bench-pack pack.c)
target_link_libraries(tare-bench-pack PRIVATE tare-objects)
if(TARE_MODELS)
    add_executable(tare-bench-codec EXCLUDE_FROM_ALL codec.c)
    target_link_libraries(tare-bench-codec PRIVATE tare-models-objects tare-support)
endif()
add_executable(tare-bench-operators EXCLUDE_FROM_ALL operators.c)
target_link_libraries(tare-bench-operators PRIVATE tare tare-support m)

include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native TARE_HAS_NATIVE_FLAG)
add_executable(tare-bench-limits limits.c)
target_link_libraries(tare-bench-limits PRIVATE tare-support Threads::Threads m)
target_compile_options(tare-bench-limits PRIVATE -O2 -ffp-contract=fast
                       $<$<BOOL:${TARE_HAS_NATIVE_FLAG}>:-march=native>)

add_executable(tare-bench-call EXCLUDE_FROM_ALL call.c)
target_link_libraries(tare-bench-call PRIVATE tare tare-support)
add_dependencies(tare-bench-call tare-cpu)

if(TARE_MODELS)
    add_executable(tare-bench-decode EXCLUDE_FROM_ALL bindings/decode.c)
    target_link_libraries(tare-bench-decode PRIVATE tare::models)
endif()
if(TARE_MODELS AND TARE_TESTS) # which bring a C++ compiler
    add_executable(tare-bench-decode-cpp EXCLUDE_FROM_ALL bindings/decode.cpp)
    target_link_libraries(tare-bench-decode-cpp PRIVATE tare::cpp)
endif()
