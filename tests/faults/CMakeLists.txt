# malloc is called before the sanitizers have started. It passes calls on by a jump, which leaves
# LeakSanitizer able to tell the dynamic loader's own blocks by their caller.
add_library(test-injector OBJECT injector.c system.c)
target_link_libraries(test-injector PUBLIC tare-support ${CMAKE_DL_LIBS})
target_compile_options(test-injector PRIVATE -fno-sanitize=all -fno-builtin -O2)

tare_add_test(faults
    SOURCES models_test.c plugins.c runtime_test.c steps.c sweep.c ../common.c ../runtime/mocks.c
            ../models/harness.c ../models/bark/speaking.c
    LIBRARIES test-injector tare-models tare)
target_compile_definitions(test-faults PRIVATE HAS_BLAS=$<TARGET_EXISTS:tare-blas>)
add_dependencies(test-faults tare-cpu)
if(TARGET tare-blas)
    add_dependencies(test-faults tare-blas)
endif()

if(TARGET test-cards)
    tare_add_test(faults-vulkan SOURCES steps.c sweep.c vulkan_test.c
                  LIBRARIES test-injector test-cards)
endif()
