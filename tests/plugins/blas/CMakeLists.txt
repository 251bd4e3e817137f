tare_add_test(blas-products SOURCES products.c LIBRARIES tare-harness ${CMAKE_DL_LIBS})
add_dependencies(test-blas-products tare-blas)

# The runtime is linked in, so that it finds no plugin but in the folder that a test names.
tare_add_test(blas-embedding SOURCES embedding.c ../../runtime/harness.c ../../common.c
              LIBRARIES tare-objects)
set_target_properties(test-blas-embedding PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(test-blas-embedding tare-blas tare-cpu)
if(TARE_SANITIZE)
    target_compile_definitions(test-blas-embedding PRIVATE IS_SANITIZED)
endif()
