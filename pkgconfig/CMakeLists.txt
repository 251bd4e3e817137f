# Paths are relative to the file itself, so an installation can be moved.
set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH include_path ${folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

function(tare_add_pkg_config name description requires)
    configure_file(library.pc.in ${name}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

tare_add_pkg_config(tare "${PROJECT_DESCRIPTION}" "")
if(TARE_MODELS)
    tare_add_pkg_config(tare-models "Language models on the tare runtime" tare)
endif()
