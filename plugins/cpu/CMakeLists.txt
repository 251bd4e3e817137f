# Sources in a folder named kernels/ are compiled once for each instruction set (see isa.h), and the
# others once, for the baseline.
file(GLOB_RECURSE baseline RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c)
set(kernels ${baseline})
list(FILTER kernels INCLUDE REGEX "(^|/)kernels/")
list(REMOVE_ITEM baseline ${kernels} plugin.c)

# All but the entry point, for this plugin, for other plugins that run on the host, and for tests.
add_library(tare-cpu-kernels STATIC ${baseline})
target_link_libraries(tare-cpu-kernels PUBLIC tare-support m)

function(tare_add_instruction_set name)
    string(TOUPPER ${name} upper)
    add_library(tare-cpu-${name} OBJECT ${kernels})
    target_link_libraries(tare-cpu-${name} PRIVATE tare-support)
    target_compile_definitions(tare-cpu-${name} PRIVATE ISA_SUFFIX=_${name} ISA_IS_${upper}
                                                        ISA_CURRENT=ISA_${upper})
    # Only vec_fma fuses, so a value does not depend on the loop that its code was inlined into.
    target_compile_options(tare-cpu-${name} PRIVATE -ffp-contract=off -fno-math-errno ${ARGN})
    if(TARE_SANITIZE MATCHES address)
        # It would move every unrolled tile from registers to memory, and take minutes to compile.
        target_compile_options(tare-cpu-${name} PRIVATE -fno-sanitize-address-use-after-scope)
    endif()
    target_sources(tare-cpu-kernels PRIVATE $<TARGET_OBJECTS:tare-cpu-${name}>)
endfunction()

tare_add_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    set(avx2 -mavx2 -mfma -mf16c)
    tare_add_instruction_set(avx2 ${avx2})
    tare_add_instruction_set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    tare_add_instruction_set(neon -march=armv8.2-a+dotprod)
endif()

tare_add_plugin(cpu plugin.c)
target_link_libraries(tare-cpu PRIVATE tare-cpu-kernels)
