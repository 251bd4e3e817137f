pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET sndfile)

tare_sources(hub_sources hub)
add_library(tare-command-common STATIC ${hub_sources} output/console.c output/escape.c)
target_link_libraries(tare-command-common PUBLIC tare-support PkgConfig::JANSSON PkgConfig::UTF8PROC)

tare_sources(fetch_sources fetch)
add_executable(tare-fetch ${fetch_sources})
target_link_libraries(tare-fetch PRIVATE tare-command-common PkgConfig::CURL)
target_compile_definitions(tare-fetch PRIVATE TARE_VERSION="${PROJECT_VERSION}")
tare_make_helper(tare-fetch)

tare_sources(command_sources arguments commands devices plan)
add_executable(tare-command ${command_sources} audio.c helper.c input.c job.c lines.c listener.c
                            main.c output/report.c output/trace.c reply.c)
target_link_libraries(tare-command PRIVATE tare-command-common tare-models tare PkgConfig::SNDFILE m)
target_compile_definitions(tare-command PRIVATE TARE_HELPERS_FROM_BIN="${TARE_HELPERS_FROM_BIN}")
set_target_properties(tare-command PROPERTIES OUTPUT_NAME tare)
add_dependencies(tare-command tare-fetch tare-cpu)
tare_place_program(tare-command "")
