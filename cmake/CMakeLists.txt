# Builds OffloadKit with cargo, and installs it with the files that CMake and pkg-config look for.
# Every installed file refers to the others by a relative path, so that the prefix can be moved.
cmake_minimum_required(VERSION 3.16)

get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)

# The workspace's version is on the first such line of Cargo.toml.
file(STRINGS "${root}/Cargo.toml" version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
# The release of AMD's COMGR whose API the library has.
set(comgr_version 3.5.0)

# C is enabled so that GNUInstallDirs knows the platform's library folder.
project(OffloadKit VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Building

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT CARGO)
  message(FATAL_ERROR "OffloadKit is built with Rust's cargo, which was not found")
endif()
set(OFFLOADKIT_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
add_custom_target(offloadkit ALL
  COMMAND "${CARGO}" build --release --locked --target-dir "${OFFLOADKIT_TARGET_DIR}"
  WORKING_DIRECTORY "${root}"
  USES_TERMINAL)
set(built "${OFFLOADKIT_TARGET_DIR}/$ENV{CARGO_BUILD_TARGET}/release")

# The package files. They are gathered in a folder that is laid out as the prefix's library folder.

set(staged "${CMAKE_CURRENT_BINARY_DIR}/lib")
# The headers have a folder of their own, since two of them have the names of LLVM's and AMD's.
file(RELATIVE_PATH LIB_TO_INCLUDE "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}/offloadkit")
file(RELATIVE_PATH LIB_TO_BIN "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_BINDIR}")

configure_file(OffloadKitConfig.cmake.in "${staged}/cmake/OffloadKit/OffloadKitConfig.cmake" @ONLY)
write_basic_package_version_file("${staged}/cmake/OffloadKit/OffloadKitConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion)
configure_file(offloadkit.pc.in "${staged}/pkgconfig/offloadkit.pc" @ONLY)

# The originals' names. No loader, shell or CMake looks in their folder unless it is told to.

set(stand_in "${staged}/offloadkit/stand-in")
configure_file(amd_comgr-config.cmake.in "${stand_in}/amd_comgr-config.cmake" @ONLY)
write_basic_package_version_file("${stand_in}/amd_comgr-config-version.cmake"
  VERSION ${comgr_version}
  COMPATIBILITY AnyNewerVersion)

# A program linked through LLVM's names needs liboffloadkit.so, the soname, so that is here too.
foreach(name libLLVMOffload.so.22.1 libLLVMOffload.so liboffloadkit.so)
  file(CREATE_LINK ../../liboffloadkit.so "${stand_in}/${name}" SYMBOLIC)
endforeach()
foreach(name clang-offload-bundler clang-unbundle-archive)
  file(CREATE_LINK "../../${LIB_TO_BIN}/offloadkit" "${stand_in}/${name}" SYMBOLIC)
endforeach()
# libamd_comgr.so.3 is a file that cargo builds. An old build folder may hold a link by that name.
file(REMOVE "${stand_in}/libamd_comgr.so.3")
file(CREATE_LINK libamd_comgr.so.3 "${stand_in}/libamd_comgr.so" SYMBOLIC)
# In this folder, the unnumbered name means LLVM 23.
file(MAKE_DIRECTORY "${stand_in}/llvm-23")
foreach(name libLLVMOffload.so.23.1 liboffloadkit.so)
  file(CREATE_LINK "../${name}" "${stand_in}/llvm-23/${name}" SYMBOLIC)
endforeach()
file(CREATE_LINK libLLVMOffload.so.23.1 "${stand_in}/llvm-23/libLLVMOffload.so" SYMBOLIC)

# Installing

install(PROGRAMS "${built}/offloadkit" DESTINATION "${CMAKE_INSTALL_BINDIR}")
install(PROGRAMS "${built}/liboffloadkit.so" DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(DIRECTORY "${root}/include/" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/offloadkit")
install(FILES "${root}/LICENSE" DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/offloadkit")
# scripts/release puts this beside what cargo builds.
install(FILES "${built}/THIRD-PARTY-LICENSES.txt" DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/offloadkit" OPTIONAL)
install(DIRECTORY "${staged}/" DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(PROGRAMS "${built}/stand-in/libamd_comgr.so.3" "${built}/stand-in/libLLVMOffload.so.23.1"
  "${built}/stand-in/libhiprtc.so.6" "${built}/stand-in/libhiprtc.so.7" "${built}/stand-in/liboffloadkit_auditor.so"
  DESTINATION "${CMAKE_INSTALL_LIBDIR}/offloadkit/stand-in")
