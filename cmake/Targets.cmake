# The kinds of target. The build tree is laid out as an installation is (bin/, lib/, lib/tare/), and
# everything finds its neighbours by relative path, so both can be moved.
set(tree ${PROJECT_BINARY_DIR})
if(CMAKE_CONFIGURATION_TYPES)
    set(tree ${PROJECT_BINARY_DIR}/$<CONFIG>)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${tree}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${tree}/lib)
set(CMAKE_DEBUG_POSTFIX "")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Sets `variable` to the C files in and below the given folders.
function(tare_sources variable)
    list(TRANSFORM ARGN APPEND /*.c)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
    set(${variable} ${files} PARENT_SCOPE)
endfunction()

# The components are tare-runtime, tare-development, tare-command, tare-blas and tare-vulkan.
function(tare_install)
    if(TARE_INSTALL)
        install(${ARGN})
    endif()
endfunction()

# One search path serves in the build tree and when installed. CMake would otherwise leave room in
# it with empty entries, which the loader takes for the working folder.
function(tare_set_search_path target)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "${ARGN}" BUILD_WITH_INSTALL_RPATH ON
                                               INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# Gives other projects tare-NAME as tare::NAME, whether they add this one or find it installed.
function(tare_publish target)
    string(REGEX REPLACE "^tare-" "" name ${target})
    add_library(tare::${name} ALIAS ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    tare_install(TARGETS ${target} EXPORT tare
                 LIBRARY COMPONENT tare-runtime NAMELINK_COMPONENT tare-development
                 INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

# Exports only names that begin with tare_. Those of a library to link to have versions.
function(tare_limit_exports target)
    get_target_property(type ${target} TYPE)
    set(script ${PROJECT_SOURCE_DIR}/cmake/exports/module.map)
    if(type STREQUAL SHARED_LIBRARY)
        set(script ${PROJECT_SOURCE_DIR}/cmake/exports/${target}.map)
    endif()
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# The shared library `name`. Its code is also `name`-objects, through which tests reach the inside.
function(tare_add_library name)
    add_library(${name}-objects OBJECT ${ARGN})
    target_link_libraries(${name}-objects PUBLIC tare-support)
    add_library(${name} SHARED)
    target_link_libraries(${name} PUBLIC tare-headers PRIVATE ${name}-objects)
    # The soname is the file itself, so it can be bundled where links cannot, as in a wheel.
    set_target_properties(${name} PROPERTIES SOVERSION ${TARE_ABI_VERSION})
    tare_limit_exports(${name})
    # Its calls to itself must not reach another copy of tare in the process.
    target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions)
    tare_set_search_path(${name} $ORIGIN)
    tare_publish(${name})
endfunction()

# A library that is opened at run time, in lib/`folder`.
function(tare_add_module target folder component)
    add_library(${target} MODULE ${ARGN})
    target_link_libraries(${target} PRIVATE tare-support)
    set_target_properties(${target} PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder})
    tare_limit_exports(${target})
    tare_set_search_path(${target})
    tare_install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder}
                 COMPONENT ${component})
endfunction()

# The plugin lib/tare/libtare-`name`.so, as the target tare-`name`.
function(tare_add_plugin name)
    string(REPLACE tare-cpu tare-runtime component tare-${name})
    tare_add_module(tare-${name} tare ${component} ${ARGN})
    if(NOT PROJECT_IS_TOP_LEVEL)
        # A parent that builds only what it links to needs the plugins all the same.
        add_dependencies(tare tare-${name})
    endif()
endfunction()

# A program that is installed, in `from_bin` as seen from bin/.
function(tare_place_program target from_bin)
    set_target_properties(${target} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${from_bin})
    file(RELATIVE_PATH built /tree/bin/${from_bin} /tree/lib)
    file(RELATIVE_PATH installed ${CMAKE_INSTALL_FULL_BINDIR}/${from_bin} ${CMAKE_INSTALL_FULL_LIBDIR})
    tare_set_search_path(${target} $ORIGIN/${installed} $ORIGIN/${built})
    cmake_path(SET folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/${from_bin})
    tare_install(TARGETS ${target} DESTINATION ${folder} COMPONENT tare-command)
endfunction()

# Puts a program where the command finds it.
set(TARE_HELPERS_FROM_BIN ../libexec/tare)
function(tare_make_helper target)
    tare_place_program(${target} ${TARE_HELPERS_FROM_BIN})
endfunction()
