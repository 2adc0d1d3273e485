add_executable(example_edges edges.c)
target_link_libraries(example_edges PRIVATE convkit::c)
set_target_properties(example_edges PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
if(WIN32)
  # Windows looks for a DLL beside the program.
  add_custom_command(TARGET example_edges POST_BUILD COMMAND_EXPAND_LISTS COMMAND "${CMAKE_COMMAND}" -E
                     copy_if_different $<TARGET_RUNTIME_DLLS:example_edges> $<TARGET_FILE_DIR:example_edges>)
endif()
add_test(NAME example_edges COMMAND example_edges)
