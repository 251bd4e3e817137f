include(harness/Harness.cmake)

# The cases, here and in product/, also run where Criterion cannot: see emulation/.
tare_add_test(cpu SOURCES ${TARE_CPU_CASES} conformance/each.c
              LIBRARIES tare-cases tare-harness)
