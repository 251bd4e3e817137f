# What an installation holds besides programs and headers. All paths in these files are relative to
# the file itself, so an installation can be moved.
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH include_path ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(tare_add_pkg_config name description requires)
    configure_file(library.pc.in ${name}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT tare-development)
endfunction()
tare_add_pkg_config(tare "${PROJECT_DESCRIPTION}" "")
if(TARE_MODELS)
    tare_add_pkg_config(tare-models "Language models on the tare runtime" tare)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tare)
write_basic_package_version_file(tare-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT tare NAMESPACE tare:: FILE tare-targets.cmake DESTINATION ${package}
        COMPONENT tare-development)
install(FILES tare-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tare-config-version.cmake
        DESTINATION ${package} COMPONENT tare-development)

set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/tare)
install(FILES ../LICENSE DESTINATION ${documents} RENAME copyright COMPONENT tare-runtime)
if(TARGET tare-blas)
    find_file(TARE_OPENBLAS_LICENCE
        NAMES doc/libopenblas-pthread-dev/copyright doc/libopenblas-serial-dev/copyright
              licenses/openblas/LICENSE
        PATHS /usr/share DOC "OpenBLAS's licence, which must go with the copy in the blas plugin")
    if(TARE_OPENBLAS_LICENCE)
        file(REAL_PATH ${TARE_OPENBLAS_LICENCE} licence)
        install(FILES ${licence} DESTINATION ${documents} RENAME copyright.openblas
                COMPONENT tare-blas)
    endif()
endif()

if(TARE_COMMAND AND NOT CMAKE_CROSSCOMPILING)
    set(manual ${CMAKE_CURRENT_BINARY_DIR}/tare.1)
    set(pages ${PROJECT_SOURCE_DIR}/docs/api.md ${PROJECT_SOURCE_DIR}/docs/command.md)
    add_custom_command(OUTPUT ${manual} DEPENDS tare-command write-manual ${pages} VERBATIM
        COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/write-manual $<TARGET_FILE:tare-command> ${manual}
                ${pages})
    add_custom_target(tare-manual ALL DEPENDS ${manual})
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT tare-command)
endif()

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB)
    set(CPACK_PACKAGE_CONTACT "The tare project")
    set(CPACK_PACKAGE_DESCRIPTION
        "The libraries, their headers, the backends and the tare command.")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION science)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS "mesa-vulkan-drivers | vulkan-icd")
    include(CPack)
endif()
