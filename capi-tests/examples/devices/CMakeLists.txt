cmake_minimum_required(VERSION 3.16)
project(devices CXX)

find_package(OffloadKit 0.1 REQUIRED)
add_executable(devices devices.cpp)
target_link_libraries(devices PRIVATE OffloadKit::offloadkit)
