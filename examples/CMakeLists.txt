# One program a file. network.c needs only the runtime, and C++ is built only with the tests.
file(GLOB sources CONFIGURE_DEPENDS *.c)
if(NOT TARE_MODELS)
    set(sources network.c)
elseif(TARE_TESTS)
    file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
endif()

# The tests run each with these words, as a shell reads them.
set(fixtures ${PROJECT_SOURCE_DIR}/tests/models)
set(llama "'${fixtures}/fixtures/llama.gguf'")
set(bert "'${fixtures}/embed/fixtures/bert'")
set(bark "'${fixtures}/bark/fixtures/tiny'")
set(words_chat "chatty <messages")
set(words_checkpoint "${llama} blk.0.attn_q.weight")
set(words_embed "${bert} one two")
set(words_logits "${llama}")
set(words_memory "<${llama}")
set(words_speak "${bark} Hello")
set(words_stream "${llama} Once")
set(words_together "${llama} saved")
set(words_tour "chatty ${bert} ${bark}")
if(TARE_TESTS)
    file(COPY ${fixtures}/fixtures/llama/ DESTINATION chatty)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/chatty/chat_template.jinja
         "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
         "{% if add_generation_prompt %}assistant: {% endif %}")
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/messages "Hello\nAnd then?\n")
endif()

foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(example-${name} ${source})
    add_dependencies(example-${name} tare-cpu)
    if(name STREQUAL network)
        target_link_libraries(example-${name} PRIVATE tare::tare m)
    elseif(source MATCHES "\\.cpp$")
        target_link_libraries(example-${name} PRIVATE tare::cpp)
    else()
        target_link_libraries(example-${name} PRIVATE tare::models)
    endif()
    if(TARE_TESTS)
        add_test(NAME example-${name} COMMAND sh -c
                 "\"$0\" ${words_${name}} >${name}.out && test -s ${name}.out"
                 $<TARGET_FILE:example-${name}>)
        set_tests_properties(example-${name} PROPERTIES TIMEOUT 300
                             ENVIRONMENT "TARE_CACHE=;TARE_DEVICES=cpu")
    endif()
endforeach()
