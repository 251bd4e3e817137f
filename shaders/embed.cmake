# A script that writes OUTPUT, a C file with the SPIR-V of SHADERS, which lies in FOLDER.
set(text "#include \"shaders/shaders.h\"\n\n")
foreach(name IN LISTS SHADERS)
    file(READ ${FOLDER}/${name}.inc words)
    string(TOUPPER ${name} upper)
    string(APPEND text "static const uint32_t ${name}[] = {\n${words}};\n")
    string(APPEND table "    [SHADER_${upper}] = {\"${name}\", ${name}, sizeof ${name}},\n")
endforeach()
string(SHA256 hash "${text}")
string(SUBSTRING ${hash} 0 16 hash)
file(WRITE ${OUTPUT} "${text}\n"
                     "const struct shader_code shader_codes[SHADER_COUNT] = {\n${table}};\n"
                     "const char shader_hash[] = \"${hash}\";\n")
