# The plugin is small, and loads its private copy of OpenBLAS, lib/tare/blas/openblas.so, on demand.
include(CheckCSourceCompiles)

pkg_check_modules(TARE_OPENBLAS QUIET openblas)
find_library(TARE_OPENBLAS_ARCHIVE libopenblas.a
    HINTS ${TARE_OPENBLAS_LIBDIR}/../openblas-pthread ${TARE_OPENBLAS_LIBDIR}
    PATH_SUFFIXES openblas-pthread openblas-serial
    DOC "A static OpenBLAS, built with DYNAMIC_ARCH and without OpenMP")
if(NOT TARE_OPENBLAS_ARCHIVE)
    message(STATUS "Leaving out the blas plugin: no libopenblas.a (install libopenblas-dev)")
    return()
endif()

set(link_options -Wl,-T,${CMAKE_CURRENT_SOURCE_DIR}/openblas.ld -Wl,--wrap=getenv
                 -Wl,-z,noexecstack)
set(CMAKE_REQUIRED_INCLUDES ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/api)
set(CMAKE_REQUIRED_LIBRARIES ${TARE_OPENBLAS_ARCHIVE} Threads::Threads m)
set(CMAKE_REQUIRED_LINK_OPTIONS ${link_options})
check_c_source_compiles("#include \"plugins/blas/openblas.c\"\nint main(void) { return 0; }"
                        TARE_OPENBLAS_LINKS)
if(NOT TARE_OPENBLAS_LINKS)
    message(STATUS "Leaving out the blas plugin: cannot link ${TARE_OPENBLAS_ARCHIVE}; that takes "
                   "GNU ld or lld, and an OpenBLAS built with DYNAMIC_ARCH and without OpenMP")
    unset(TARE_OPENBLAS_LINKS CACHE)
    return()
endif()

tare_add_module(tare-openblas tare/blas tare-blas openblas.c)
target_link_libraries(tare-openblas PRIVATE ${CMAKE_REQUIRED_LIBRARIES})
target_link_options(tare-openblas PRIVATE ${link_options})
set_target_properties(tare-openblas PROPERTIES PREFIX "" OUTPUT_NAME openblas)
set_property(TARGET tare-openblas APPEND PROPERTY LINK_DEPENDS
             ${CMAKE_CURRENT_SOURCE_DIR}/openblas.ld)

tare_add_plugin(blas plugin.c tiles.c)
target_link_libraries(tare-blas PRIVATE tare-cpu-kernels ${CMAKE_DL_LIBS})
add_dependencies(tare-blas tare-openblas)
