# One program a folder. They link the library's objects, and so can reach its inside.
foreach(folder formats tokenizer families generation)
    tare_sources(sources ${folder})
    if(sources)
        tare_add_test(${folder} SOURCES ${sources} LIBRARIES tare-models-objects)
    endif()
endforeach()
