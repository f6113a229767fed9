cmake_minimum_required(VERSION 3.21)
project(demo LANGUAGES CXX HIP)
find_package(hip REQUIRED)

add_library(kernels STATIC kernels.hip)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE kernels hip::host)
