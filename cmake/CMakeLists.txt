cmake_minimum_required(VERSION 3.16)

get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)
file(STRINGS "${root}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
# C is enabled so that GNUInstallDirs knows the platform's library folder.
project(OffloadKit VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT CARGO)
  message(FATAL_ERROR "OffloadKit is built with Rust's cargo, which was not found")
endif()
set(OFFLOADKIT_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
add_custom_target(offloadkit ALL USES_TERMINAL WORKING_DIRECTORY "${root}"
  COMMAND "${CARGO}" build --release --locked --target-dir "${OFFLOADKIT_TARGET_DIR}")

install(PROGRAMS "${OFFLOADKIT_TARGET_DIR}/release/offloadkit" DESTINATION "${CMAKE_INSTALL_BINDIR}")
install(PROGRAMS "${OFFLOADKIT_TARGET_DIR}/release/liboffloadkit.so" DESTINATION "${CMAKE_INSTALL_LIBDIR}")
# In a folder of their own, since two of them have the names of LLVM's and AMD's.
install(DIRECTORY "${root}/include/" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/offloadkit")
install(FILES "${root}/LICENSE" DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/offloadkit")

# Everything refers to everything else by a relative path, so that the prefix can be moved.
set(lib "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH LIB_TO_INCLUDE "${lib}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}/offloadkit")
file(RELATIVE_PATH LIB_TO_BIN "${lib}" "${CMAKE_INSTALL_FULL_BINDIR}")
set(tree "${CMAKE_CURRENT_BINARY_DIR}/lib")
set(stand_in "${tree}/offloadkit/stand-in")

configure_file(OffloadKitConfig.cmake.in "${tree}/cmake/OffloadKit/OffloadKitConfig.cmake" @ONLY)
write_basic_package_version_file("${tree}/cmake/OffloadKit/OffloadKitConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
configure_file(offloadkit.pc.in "${tree}/pkgconfig/offloadkit.pc" @ONLY)

# No loader, shell or CMake looks in this folder unless it is told to.
configure_file(amd_comgr-config.cmake.in "${stand_in}/amd_comgr-config.cmake" @ONLY)
write_basic_package_version_file("${stand_in}/amd_comgr-config-version.cmake" VERSION 3.2.0 COMPATIBILITY AnyNewerVersion)
# A program linked through these names needs liboffloadkit.so, the soname, so that is here too.
foreach(name libLLVMOffload.so.22.1 libLLVMOffload.so liboffloadkit.so)
  file(CREATE_LINK ../../liboffloadkit.so "${stand_in}/${name}" SYMBOLIC)
endforeach()
# An earlier release had a link by this name, which a build folder may still hold.
file(REMOVE "${stand_in}/libamd_comgr.so.3")
file(CREATE_LINK libamd_comgr.so.3 "${stand_in}/libamd_comgr.so" SYMBOLIC)
foreach(name clang-offload-bundler clang-unbundle-archive)
  file(CREATE_LINK "../../${LIB_TO_BIN}/offloadkit" "${stand_in}/${name}" SYMBOLIC)
endforeach()
install(DIRECTORY "${tree}/" DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(PROGRAMS "${OFFLOADKIT_TARGET_DIR}/release/stand-in/libamd_comgr.so.3"
  DESTINATION "${CMAKE_INSTALL_LIBDIR}/offloadkit/stand-in")
