# For scripts/coverage. The CPU kernels and the tests stay as they are, and so keep their speed.
foreach(target tare-support tare-objects tare-models-objects tare-command tare-command-common
               tare-fetch tare-cpu tare-cpu-kernels tare-blas tare-vulkan)
    if(TARGET ${target})
        target_compile_options(${target} PRIVATE -O0 --coverage -fprofile-update=atomic)
    endif()
endforeach()
# Nearly everything links to it.
target_link_options(tare-support PUBLIC --coverage)
