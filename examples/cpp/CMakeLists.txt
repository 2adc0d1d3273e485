add_executable(example_filter filter.cc)
target_link_libraries(example_filter PRIVATE convkit::convkit convkit_style)
add_test(NAME example_filter COMMAND example_filter)
