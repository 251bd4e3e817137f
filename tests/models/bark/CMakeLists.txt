tare_add_test(bark
    SOURCES passage_test.c plan_test.c reference_test.c speaker_test.c speaking.c voice_test.c
            ../harness.c ../../common.c
    LIBRARIES tare-models-objects)
target_compile_definitions(test-bark PRIVATE HAS_VULKAN=$<TARGET_EXISTS:tare-vulkan>)
set_property(TEST bark APPEND PROPERTY ENVIRONMENT TARE_DEVICES=cpu)
foreach(plugin tare-cpu tare-vulkan)
    if(TARGET ${plugin})
        add_dependencies(test-bark ${plugin})
    endif()
endforeach()
if(TARE_COMMAND)
    target_sources(test-bark PRIVATE command_test.c)
    target_link_libraries(test-bark PRIVATE test-spawn)
    string(COMPARE NOTEQUAL "${TARE_SANITIZE}" "" is_sanitized)
    target_compile_definitions(test-bark PRIVATE IS_SANITIZED=${is_sanitized})
endif()
