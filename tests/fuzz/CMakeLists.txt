# Each NAME_fuzzer.c is a program. scripts/fuzz builds them with this folder as a project of its own,
# from instrumented copies of the libraries' sources. Plugins are those of the ordinary build.
cmake_minimum_required(VERSION 3.22)
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.c)
file(GLOB shared CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM shared ${fuzzers})

if(TARGET tare-support)
    # Among the tests, this only tells the linters how the files compile.
    add_library(fuzz-sources OBJECT EXCLUDE_FROM_ALL ${fuzzers} ${shared})
    target_link_libraries(fuzz-sources PRIVATE tare-support)
    return()
endif()

project(tare-fuzzers LANGUAGES C)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(TARE_SANITIZE address,undefined)
set(CMAKE_BUILD_TYPE Debug)
set(CMAKE_C_FLAGS_DEBUG "-O1 -gline-tables-only")
include(${root}/cmake/Compiler.cmake)
add_compile_options(-fsanitize=fuzzer-no-link)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(PkgConfig REQUIRED)
pkg_check_modules(NEEDED REQUIRED IMPORTED_TARGET yajl libpcre2-8 libutf8proc zlib jansson)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/support/*.c ${root}/runtime/*.c ${root}/models/*.c
                                            ${root}/cli/hub/*.c ${root}/cli/output/*.c)
list(APPEND sources ${root}/cli/devices/costs.c ${root}/cli/fetch/archive.c ${root}/cli/fetch/header.c)
add_library(fuzzed STATIC ${sources} ${shared})
target_include_directories(fuzzed PUBLIC ${root} ${root}/api)
target_compile_definitions(fuzzed PUBLIC _GNU_SOURCE PRIVATE TARE_VERSION="fuzzed")
target_link_libraries(fuzzed PUBLIC PkgConfig::NEEDED m)

foreach(source ${fuzzers})
    cmake_path(GET source STEM name)
    # libFuzzer refers to the frame's LLVMFuzzerInitialize only weakly.
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--undefined=LLVMFuzzerInitialize)
    target_link_libraries(${name} PRIVATE fuzzed)
endforeach()

# It takes the place of libcurl and of the kernel's files, and calls nothing of Vulkan's.
pkg_check_modules(CURL REQUIRED libcurl)
pkg_check_modules(VULKAN REQUIRED IMPORTED_TARGET vulkan)
set(readers cli/arguments/options.c cli/arguments/parse.c cli/arguments/values.c cli/commands/commands.c
            cli/fetch/client.c plugins/vulkan/footprint.c plugins/vulkan/heaps.c)
list(TRANSFORM readers PREPEND ${root}/)
target_sources(environment_fuzzer PRIVATE ${readers})
target_compile_definitions(environment_fuzzer PRIVATE TARE_VERSION="fuzzed")
target_include_directories(environment_fuzzer SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
target_link_options(environment_fuzzer PRIVATE LINKER:--wrap=fopen,--wrap=open,--wrap=usleep)
target_link_libraries(environment_fuzzer PRIVATE PkgConfig::VULKAN)
