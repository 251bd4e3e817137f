# The CPU plugin's cases as plain programs, for scripts/test-emulated.
cmake_minimum_required(VERSION 3.22)
project(tare-emulation LANGUAGES C)

set(TARE_MODELS OFF CACHE BOOL "")
add_subdirectory(../../../.. tare EXCLUDE_FROM_ALL)
include(../../../../cmake/Compiler.cmake)
include(../harness/Harness.cmake)

add_library(case-objects OBJECT main.c ${TARE_CPU_CASES})
target_compile_definitions(case-objects PRIVATE CASES_STANDALONE)
target_link_libraries(case-objects PUBLIC tare-harness)

add_executable(cases)
target_link_libraries(cases PRIVATE case-objects tare-cases)
add_dependencies(cases tare-cpu)

# The linker takes these AVX-512 kernels and this detection before those of tare-cpu-kernels.
if(TARGET tare-cpu-avx512)
    get_target_property(kernels tare-cpu-avx512 SOURCES)
    get_target_property(definitions tare-cpu-avx512 COMPILE_DEFINITIONS)
    list(TRANSFORM kernels PREPEND ${tare_SOURCE_DIR}/plugins/cpu/)
    add_executable(cases-simde simde/detect.c ${kernels})
    target_compile_definitions(cases-simde PRIVATE ${definitions})
    target_include_directories(cases-simde SYSTEM PRIVATE simde)
    target_compile_options(cases-simde PRIVATE -O1 -ffp-contract=off -Wno-psabi -mavx2 -mfma -mf16c)
    target_link_libraries(cases-simde PRIVATE case-objects tare-cases)
    add_dependencies(cases-simde tare-cpu)
endif()
