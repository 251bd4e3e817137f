pkg_check_modules(TARE_MODELS_NEED REQUIRED IMPORTED_TARGET yajl libpcre2-8 libutf8proc zlib)
# Only its header is used.
pkg_check_modules(TARE_XXHASH REQUIRED libxxhash)

tare_sources(sources .)
tare_add_library(tare-models ${sources})
target_link_libraries(tare-models-objects PUBLIC tare PkgConfig::TARE_MODELS_NEED m)
target_link_libraries(tare-models PUBLIC tare)
target_include_directories(tare-models-objects SYSTEM PRIVATE ${TARE_XXHASH_INCLUDE_DIRS})
