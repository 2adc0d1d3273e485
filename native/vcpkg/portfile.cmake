# An overlay port. vcpkg's binary cache knows a port by the files in its folder, so the sources must be
# one of those files.
set(archive "${CURRENT_PORT_DIR}/source.tar.gz")
if(NOT EXISTS "${archive}")
  message(FATAL_ERROR "In convkit's checkout, run: git archive --prefix=convkit/ -o native/vcpkg/source.tar.gz HEAD")
endif()
vcpkg_extract_source_archive(SOURCE_PATH ARCHIVE "${archive}")

set(COMPILER_OPTIONS "")
if(VCPKG_TARGET_IS_WINDOWS AND NOT VCPKG_TARGET_IS_MINGW)
  # Microsoft's compiler lacks the kernels' vector extensions. clang-cl has them, and the same ABI.
  # Microsoft's headers refuse an old Clang, so it is the one that comes with them.
  find_program(clang_cl clang-cl NO_DEFAULT_PATH PATHS "$ENV{VCINSTALLDIR}/Tools/Llvm/$ENV{VSCMD_ARG_HOST_ARCH}/bin")
  if(NOT clang_cl)
    message(FATAL_ERROR "convkit needs Visual Studio's component 'C++ Clang Compiler for Windows'")
  endif()
  string(REPLACE x64 x86_64 processor "${VCPKG_TARGET_ARCHITECTURE}")
  set(COMPILER_OPTIONS "-DCMAKE_CXX_COMPILER=${clang_cl}"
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
