# What the wheel holds beside the Python files: the libraries, the plugins and what generate.py writes.
cmake_minimum_required(VERSION 3.22)
project(tare-python LANGUAGES C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(TARE_INSTALL ON)
set(CMAKE_INSTALL_LIBDIR tare/lib)
add_subdirectory(${root} tare)

file(GLOB headers ${root}/api/tare/*.h)
add_custom_command(OUTPUT _native.c _declared.py
    COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/generate.py ${PROJECT_BINARY_DIR}
    DEPENDS generate.py interrupt.h ${headers})
python_add_library(_native MODULE _native.c interrupt.c)
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(_native PRIVATE .)
target_link_libraries(_native PRIVATE tare::models)
set_target_properties(_native PROPERTIES SUFFIX .abi3.so
                      INSTALL_RPATH $ORIGIN/lib BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS _native DESTINATION tare COMPONENT python)
install(FILES ${PROJECT_BINARY_DIR}/_declared.py DESTINATION tare COMPONENT python)
