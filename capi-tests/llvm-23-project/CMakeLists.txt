cmake_minimum_required(VERSION 3.16)
project(queries CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(OffloadKit 0.1 REQUIRED)
add_executable(queries ../ol/queries_23.cpp)
target_link_libraries(queries PRIVATE OffloadKit::liboffload23 ${CMAKE_DL_LIBS})
