# Plain programs, because Criterion does not start under ThreadSanitizer. See scripts/test-threads.
add_library(threads-stage STATIC stage.c)
target_link_libraries(threads-stage PUBLIC tare-models tare-support Threads::Threads m)
target_compile_definitions(threads-stage PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/models/"
                                                 BARK="${CMAKE_CURRENT_BINARY_DIR}/bark")
add_dependencies(threads-stage tare-cpu)

# The tiny speech model, with its short prompts and windows.
file(COPY ../models/bark/fixtures/tiny/ DESTINATION bark PATTERN generation_config.json EXCLUDE)
configure_file(../models/bark/fixtures/narrow.json bark/generation_config.json COPYONLY)

add_custom_target(test-threads)
foreach(program sharing cancelling soak)
    add_executable(test-threads-${program} ${program}.c)
    target_link_libraries(test-threads-${program} PRIVATE threads-stage)
    add_dependencies(test-threads test-threads-${program})
endforeach()

function(tare_add_thread_test program device)
    if(TARGET tare-${device})
        add_dependencies(test-threads-${program} tare-${device})
        add_test(NAME threads-${program}-${device} COMMAND test-threads-${program} ${device})
        set_tests_properties(threads-${program}-${device} PROPERTIES
            ENVIRONMENT "${TARE_TEST_ENVIRONMENT}" SKIP_RETURN_CODE 77 TIMEOUT 600)
    endif()
endfunction()

# Compiling their pipelines takes long, and it is the sanitizer that would find a fault there.
if(TARE_SANITIZE STREQUAL thread)
    set(slow vulkan)
endif()
foreach(device cpu blas ${slow})
    tare_add_thread_test(sharing ${device})
    tare_add_thread_test(cancelling ${device})
endforeach()
# Sanitizers add memory of their own.
if(NOT TARE_SANITIZE)
    tare_add_thread_test(soak cpu)
endif()
