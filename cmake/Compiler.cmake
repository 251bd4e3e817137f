# Language, warnings and sanitizers. No flag here raises the instruction set above the baseline.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    if(PROJECT_IS_TOP_LEVEL)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
    elseif(NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
        # The build type is the parent's to choose, but nobody wants unoptimised kernels by default.
        string(APPEND CMAKE_C_FLAGS " ${CMAKE_C_FLAGS_RELEASE}")
    endif()
endif()
if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD OFF)

add_compile_options(-Wall -Wextra -Wshadow -Wvla
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>" -Wformat=2
                    $<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>)
if(TARE_WERROR)
    add_compile_options(-Werror)
endif()
if(TARE_SANITIZE)
    add_compile_options(-fsanitize=${TARE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${TARE_SANITIZE})
endif()
