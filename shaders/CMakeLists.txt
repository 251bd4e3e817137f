# The static library tare-shaders: the shaders as SPIR-V, and the code that chooses among them.
set(glslc ${TARE_GLSLC} --target-env=vulkan1.2 -O -Werror -mfmt=num)

# GLSL cannot read the enumerations of base.h, so they become macros.
set(pattern "TARE_((TYPE|OP|PAIRING)_[A-Z0-9_]+) = ([0-9]+)")
set(base ${PROJECT_SOURCE_DIR}/api/tare/base.h)
file(READ ${base} header)
string(REGEX MATCHALL ${pattern} constants "${header}")
list(TRANSFORM constants REPLACE ${pattern} "-D\\1=\\3")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${base})

file(GLOB shaders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.comp)
list(TRANSFORM shaders REPLACE "\\.comp$" "")

set(probe ${CMAKE_CURRENT_BINARY_DIR}/probe.comp)
file(WRITE ${probe}
     "#version 460\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
execute_process(COMMAND ${glslc} ${probe} -o - RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
if(failed)
    message(STATUS "The vulkan plugin will not use cooperative matrices: ${TARE_GLSLC} lacks them")
    list(FILTER shaders EXCLUDE REGEX "^matrix_")
endif()

foreach(name IN LISTS shaders)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.comp)
    set(words ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
    add_custom_command(OUTPUT ${words} DEPENDS ${source} DEPFILE ${words}.d VERBATIM
        COMMAND ${glslc} ${constants} -MD -MF ${words}.d ${source} -o ${words})
    list(APPEND compiled ${words})
endforeach()

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
add_custom_command(OUTPUT ${embedded} DEPENDS ${compiled} embed.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DSHADERS=${shaders}" -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}
            -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

tare_sources(choosers ${PROJECT_SOURCE_DIR}/plugins/vulkan/kernels)
add_library(tare-shaders STATIC ${choosers} ${embedded})
target_link_libraries(tare-shaders PUBLIC tare-support)
