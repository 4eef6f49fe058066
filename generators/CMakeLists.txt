# Objects, not an archive: nothing refers to a generator, which registers itself.
add_library(weft_generators OBJECT)
weft_sources(weft_generators .)
weft_use_halide(weft_generators)
