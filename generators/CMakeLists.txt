# Objects, not an archive: nothing refers to a generator, which registers itself.
add_library(weft_generators OBJECT)
add_library(Weft::generators ALIAS weft_generators)
set_target_properties(weft_generators PROPERTIES WEFT_SCHEDULES ${PROJECT_SOURCE_DIR}/schedules)
weft_sources(weft_generators .)
weft_use_halide(weft_generators)
