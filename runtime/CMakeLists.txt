tare_sources(sources .)
tare_add_library(tare ${sources})
target_compile_definitions(tare-objects PRIVATE TARE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tare-objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
