add_library(tare-trials STATIC EXCLUDE_FROM_ALL case.c guard.c reference.c trial.c values.c)
target_link_libraries(tare-trials PUBLIC tare tare-support m)
# References stay scalar. They compile faster so, and GCC 12 for Arm crashes on one otherwise.
target_compile_options(tare-trials PUBLIC -fno-tree-vectorize)

tare_sources(sources cases)
add_library(tare-cases OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(tare-cases PUBLIC tare-trials)

if(TARE_COMMAND)
    add_executable(tare-check main.c)
    target_link_libraries(tare-check PRIVATE tare-cases ${CMAKE_DL_LIBS})
    tare_make_helper(tare-check)
    add_dependencies(tare-command tare-check)
endif()
