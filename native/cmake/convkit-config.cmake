# For find_package(convkit): defines the target convkit::convkit.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/convkit-targets.cmake")
