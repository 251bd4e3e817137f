pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

# Criterion's children report leaks and undefined behaviour only if they abort.
set(TARE_TEST_ENVIRONMENT ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=halt_on_error=1)
# ctest already runs a program on each core, and every case starts threads of its own.
list(APPEND TARE_TEST_ENVIRONMENT CRITERION_JOBS=2)
# Neither tare nor a graphics driver may touch the user's own cache folder.
list(APPEND TARE_TEST_ENVIRONMENT TARE_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache/tare
                                  XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)

# The Criterion program test-`name`, made of SOURCES and linked to LIBRARIES.
function(tare_add_test name)
    cmake_parse_arguments(TEST "" "" "SOURCES;LIBRARIES" ${ARGN})
    add_executable(test-${name} ${TEST_SOURCES})
    target_link_libraries(test-${name} PRIVATE ${TEST_LIBRARIES} tare-support PkgConfig::CRITERION m)
    target_compile_definitions(test-${name} PRIVATE
        TARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TARE_BUILD_DIR="${PROJECT_BINARY_DIR}")
    add_test(NAME ${name} COMMAND test-${name})
    # Criterion exits with 0 when a test fails only in its `fini`, where leaks are checked.
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${TARE_TEST_ENVIRONMENT}" TIMEOUT 600
        FAIL_REGULAR_EXPRESSION "Assertion Failed;crashed during its setup or teardown")
endfunction()

# For tests that must not depend on the machine's graphics drivers.
function(tare_hide_vulkan_drivers name)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT VK_DRIVER_FILES=none VK_ICD_FILENAMES=none)
endfunction()

add_subdirectory(support)
add_subdirectory(runtime)
add_subdirectory(plugins/cpu)
if(TARGET tare-blas)
    add_subdirectory(plugins/blas)
endif()
if(TARGET tare-vulkan)
    add_subdirectory(plugins/vulkan)
endif()
if(TARE_MODELS)
    add_subdirectory(models)
    add_subdirectory(threads)
endif()
if(TARE_COMMAND)
    add_subdirectory(cli)
    add_subdirectory(memory)
    add_subdirectory(names)
    add_subdirectory(abi)
    add_subdirectory(bindings)
    add_subdirectory(plugins/example)
endif()
if(TARE_MODELS)
    add_subdirectory(models/embed)
    add_subdirectory(faults)
    add_subdirectory(misuse)
endif()
if(TARGET test-cards)
    add_subdirectory(placement)
endif()
add_subdirectory(fuzz)
