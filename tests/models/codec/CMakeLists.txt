tare_add_test(codec SOURCES codec_test.c rig.c ../harness.c ../../common.c
              LIBRARIES tare-models-objects)
add_dependencies(test-codec tare-cpu)
tare_hide_vulkan_drivers(codec)
if(TARGET test-cards)
    tare_add_test(codec-vulkan SOURCES vulkan_test.c rig.c LIBRARIES tare-models-objects test-cards)
endif()
