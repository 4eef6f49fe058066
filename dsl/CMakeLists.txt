# One library a subject. Each may use only those that it links, so the dependencies form no cycle.
function(weft_add_subject subject)
  add_library(weft_${subject} STATIC)
  weft_sources(weft_${subject} ${subject})
  target_include_directories(weft_${subject} PUBLIC include)
  target_link_libraries(weft_${subject} PUBLIC ${ARGN})
endfunction()

weft_add_subject(schedule Weft::runtime)
