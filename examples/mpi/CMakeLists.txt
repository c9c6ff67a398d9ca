# A project of its own, on an installed rowkern and any MPI.
cmake_minimum_required(VERSION 3.21)
project(median LANGUAGES C)

find_package(rowkern REQUIRED COMPONENTS mpi)

add_executable(median main.c)
target_link_libraries(median PRIVATE rowkern::mpi)
