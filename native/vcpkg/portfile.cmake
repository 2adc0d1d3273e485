# An overlay port, which builds the checkout that it lies in.
get_filename_component(SOURCE_PATH "${CURRENT_PORT_DIR}/../.." ABSOLUTE)

set(COMPILER_OPTIONS "")
if(VCPKG_TARGET_IS_WINDOWS AND NOT VCPKG_TARGET_IS_MINGW)
  # Microsoft's compiler lacks the kernels' vector extensions. clang-cl has them, and the same ABI.
  vcpkg_find_acquire_program(CLANG)
  get_filename_component(clang_folder "${CLANG}" DIRECTORY)
  string(REPLACE x64 x86_64 processor "${VCPKG_TARGET_ARCHITECTURE}")
  set(COMPILER_OPTIONS "-DCMAKE_CXX_COMPILER=${clang_folder}/clang-cl.exe"
                       "-DCMAKE_CXX_COMPILER_TARGET=${processor}-pc-windows-msvc")
endif()

vcpkg_cmake_configure(
  SOURCE_PATH "${SOURCE_PATH}"
  OPTIONS ${COMPILER_OPTIONS} -DCONVKIT_XNNPACK=OFF
          "-DCONVKIT_PROTOZERO_DIR=${CURRENT_INSTALLED_DIR}/include"
          "-DCONVKIT_JSON_DIR=${CURRENT_INSTALLED_DIR}/include")
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH lib/cmake/convkit)
vcpkg_fixup_pkgconfig()
vcpkg_copy_pdbs()

# The C library is a shared one with every triplet.
set(VCPKG_POLICY_DLLS_IN_STATIC_LIBRARY enabled)
file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/debug/include" "${CURRENT_PACKAGES_DIR}/debug/share"
     "${CURRENT_PACKAGES_DIR}/share/doc")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
