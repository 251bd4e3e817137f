# The kinds of target. The build tree is laid out as an installation is (bin/, lib/, lib/tare/), and
# everything finds its neighbours by relative path, so both can be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
file(RELATIVE_PATH TARE_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/${TARE_BIN_TO_LIB}")

# Sets `variable` to the C files in and below the given folders.
function(tare_sources variable)
    list(TRANSFORM ARGN APPEND /*.c)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
    set(${variable} ${files} PARENT_SCOPE)
endfunction()

function(tare_limit_exports target)
    set(script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# The shared library `name`. Its code is also `name`-objects, through which tests reach the inside.
function(tare_add_library name)
    add_library(${name}-objects OBJECT ${ARGN})
    target_link_libraries(${name}-objects PUBLIC tare-support)
    add_library(${name} SHARED)
    target_link_libraries(${name} PUBLIC tare-headers PRIVATE ${name}-objects)
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR})
    tare_limit_exports(${name})
    install(TARGETS ${name})
endfunction()

# The plugin lib/tare/libtare-`name`.so, as the target tare-`name`.
function(tare_add_plugin name)
    add_library(tare-${name} MODULE ${ARGN})
    target_link_libraries(tare-${name} PRIVATE tare-support)
    set_target_properties(tare-${name} PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tare)
    tare_limit_exports(tare-${name})
    install(TARGETS tare-${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/tare)
endfunction()

# Puts a program where the command finds it, in the build tree and when installed.
set(TARE_HELPERS_FROM_BIN ../libexec/tare)
function(tare_make_helper target)
    file(RELATIVE_PATH to_lib ${CMAKE_INSTALL_FULL_BINDIR}/${TARE_HELPERS_FROM_BIN}
         ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(${target} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${TARE_HELPERS_FROM_BIN}
        INSTALL_RPATH "$ORIGIN/${to_lib}")
    install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_BINDIR}/${TARE_HELPERS_FROM_BIN})
endfunction()
