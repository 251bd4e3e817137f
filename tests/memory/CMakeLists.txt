if(TARE_SANITIZE)
    add_test(NAME memory COMMAND ${CMAKE_COMMAND} -E echo
             "[SKIP] memory: sanitizers replace malloc, and add memory of their own")
    set_tests_properties(memory PROPERTIES SKIP_REGULAR_EXPRESSION SKIP)
    return()
endif()

add_library(test-memory-counter MODULE counter.c)
target_link_libraries(test-memory-counter PRIVATE tare-support ${CMAKE_DL_LIBS})

add_executable(test-memory-exercise exercise.c)
target_link_libraries(test-memory-exercise PRIVATE tare-models tare-support Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS *_test.c)
tare_add_test(memory SOURCES ${sources} observe.c ../models/harness.c ../common.c
              LIBRARIES test-spawn tare-models)
target_compile_definitions(test-memory PRIVATE HAS_BLAS=$<TARGET_EXISTS:tare-blas>
    COUNTER_PATH="$<TARGET_FILE:test-memory-counter>"
    EXERCISE_PATH="$<TARGET_FILE:test-memory-exercise>")
add_dependencies(test-memory test-memory-counter test-memory-exercise)
foreach(plugin tare-blas tare-vulkan)
    if(TARGET ${plugin})
        add_dependencies(test-memory ${plugin})
    endif()
endforeach()
