# For find_package(tare). Each component NAME is the target tare::NAME: tare, models, cpp, headers.
include("${CMAKE_CURRENT_LIST_DIR}/tare-targets.cmake")

foreach(_tare_component IN LISTS tare_FIND_COMPONENTS)
    if(TARGET tare::${_tare_component})
        set(tare_${_tare_component}_FOUND TRUE)
    elseif(tare_FIND_REQUIRED_${_tare_component})
        set(tare_FOUND FALSE)
        set(tare_NOT_FOUND_MESSAGE "This installation of tare has no component ${_tare_component}")
    endif()
endforeach()
