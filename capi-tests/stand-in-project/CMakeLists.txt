# A project written for AMD's COMGR, which knows nothing of OffloadKit.
cmake_minimum_required(VERSION 3.16)
project(unbundle C)

find_package(amd_comgr 3.0 REQUIRED CONFIG)
add_executable(unbundle ../examples/unbundle.c)
target_link_libraries(unbundle PRIVATE amd_comgr)
