# A project as users have them: a shared library, a plug-in, and tests that run under an emulator.
cmake_minimum_required(VERSION 3.20)
project(sample C)
enable_testing()

add_library(kernel SHARED kernel.c)
add_library(first MODULE kernel.c)
add_library(second MODULE kernel.c)
target_compile_definitions(kernel PRIVATE STEP=linked_step)
target_compile_definitions(first PRIVATE STEP=first_step)
target_compile_definitions(second PRIVATE STEP=second_step)

add_executable(driver driver.c)
target_link_libraries(driver kernel)

add_test(NAME small COMMAND driver --size 3)
add_test(NAME large COMMAND driver --size 500)
add_test(NAME misused COMMAND driver --json)
set_tests_properties(misused PROPERTIES WILL_FAIL TRUE)
