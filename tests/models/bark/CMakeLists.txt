tare_add_test(bark
    SOURCES archive_test.c comparison.c passage_test.c plan_test.c reference_test.c speaker_test.c speaking.c
            stream_test.c voice_test.c ../harness.c ../../common.c
    LIBRARIES tare-models-objects)
add_dependencies(test-bark tare-cpu)
set_property(TEST bark APPEND PROPERTY ENVIRONMENT TARE_DEVICES=cpu)
tare_hide_vulkan_drivers(bark)
if(TARE_COMMAND)
    target_sources(test-bark PRIVATE command_test.c)
    target_link_libraries(test-bark PRIVATE test-spawn)
    string(COMPARE NOTEQUAL "${TARE_SANITIZE}" "" is_sanitized)
    target_compile_definitions(test-bark PRIVATE IS_SANITIZED=${is_sanitized})
endif()
if(TARGET test-cards)
    tare_add_test(bark-vulkan SOURCES comparison.c speaking.c vulkan_test.c
                  LIBRARIES tare-models-objects test-cards)
endif()
