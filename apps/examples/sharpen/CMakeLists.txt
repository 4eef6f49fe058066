weft_add_pipeline(sharpen GENERATOR sharpen_generator.cpp SCHEDULE sharpen.sched TARGET cpu)

add_executable(weft-sharpen main.cpp)
target_link_libraries(weft-sharpen PRIVATE sharpen weft_options)
