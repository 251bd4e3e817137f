pkg_check_modules(MODELS_NEED REQUIRED IMPORTED_TARGET yajl libpcre2-8 libutf8proc)
# Only its header is used.
pkg_check_modules(XXHASH REQUIRED libxxhash)

tare_sources(sources .)
tare_add_library(tare-models ${sources})
target_link_libraries(tare-models-objects PUBLIC tare PkgConfig::MODELS_NEED m)
target_link_libraries(tare-models PUBLIC tare)
target_include_directories(tare-models-objects SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
