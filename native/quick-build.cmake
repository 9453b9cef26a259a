# Shortens llama-cpp-python's source build. `make` passes it as CMAKE_PROJECT_INCLUDE, so it runs
# after each project() call. ggml, where inference spends its time, keeps its own flags.
if(NOT PROJECT_NAME STREQUAL "llama.cpp")
    return()
endif()

# The bindings force `common` on in the cache but never load it. A plain variable outranks the cache.
set(LLAMA_BUILD_COMMON OFF)

function(quartet_lower_optimisation)
    get_target_property(llama_dir llama SOURCE_DIR)
    get_target_property(mtmd_dir mtmd SOURCE_DIR)

    # Most of both libraries runs once, to load a model or to describe its graph.
    target_compile_options(llama PRIVATE -O0)
    target_compile_options(mtmd PRIVATE -O0)

    # These run for every token, or loop over the vocabulary, the KV cells or the pixels.
    set(per_token batch context grammar graph kv-cache sampler vocab)
    list(TRANSFORM per_token REPLACE "(.+)" "${llama_dir}/llama-\\1.cpp")
    set_source_files_properties(${per_token} "${llama_dir}/unicode.cpp"
        TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O2)
    set_source_files_properties("${mtmd_dir}/mtmd-image.cpp"
        TARGET_DIRECTORY mtmd PROPERTIES COMPILE_OPTIONS -O2)
endfunction()

if(NOT MSVC)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL quartet_lower_optimisation)
endif()
