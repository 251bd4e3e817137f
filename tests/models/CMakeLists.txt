# These link the library's objects, and so can reach its inside.
foreach(folder formats tokenizer)
    tare_sources(sources ${folder})
    if(sources)
        tare_add_test(${folder} SOURCES ${sources} LIBRARIES tare-models-objects)
    endif()
endforeach()

file(GLOB own_sources CONFIGURE_DEPENDS *.c)
tare_sources(sources families generation)
tare_add_test(models SOURCES ${own_sources} ${sources} ../common.c ../runtime/mocks.c
              LIBRARIES tare-models-objects)
target_compile_definitions(test-models PRIVATE HAS_BLAS=$<TARGET_EXISTS:tare-blas>)
foreach(plugin tare-cpu tare-blas)
    if(TARGET ${plugin})
        add_dependencies(test-models ${plugin})
    endif()
endforeach()
tare_hide_vulkan_drivers(models)
